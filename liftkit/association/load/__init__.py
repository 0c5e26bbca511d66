"""From a table of transactions to encoded baskets."""
