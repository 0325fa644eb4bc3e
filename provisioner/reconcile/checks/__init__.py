"""Looks at what is installed. Each check owns the state that it keeps from pass to pass."""
