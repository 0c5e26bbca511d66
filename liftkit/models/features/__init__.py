"""From columns to terms, in the same way for training rows and new ones."""
