"""`source.verify`. `trust.py` reads the keys, and each source has its content checked before it returns any files."""
