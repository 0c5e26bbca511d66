"""Feature encoding: turning columns into terms, in the same way for training rows and for new rows."""
