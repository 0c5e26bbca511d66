"""How deep to go, and who is on the contact list."""
