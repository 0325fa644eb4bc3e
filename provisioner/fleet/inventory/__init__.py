"""Which clusters there are, how each is reached, and what is last known of it."""
