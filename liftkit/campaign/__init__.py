"""From a transaction log to a contact list, and from a finished campaign to what it earned."""
