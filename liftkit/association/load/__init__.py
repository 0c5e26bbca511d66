"""Loading baskets from a table or a file of transactions."""
