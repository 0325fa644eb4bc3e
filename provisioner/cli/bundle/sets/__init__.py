"""`kubectl bundle set`. commands.py loads the other modules only when a command runs."""
