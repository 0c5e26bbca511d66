"""The `liftkit` command: options, messages and output. It does no analysis of its own."""
