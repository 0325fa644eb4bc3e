"""`kubectl bundle cluster`: the inventory of a hub."""
