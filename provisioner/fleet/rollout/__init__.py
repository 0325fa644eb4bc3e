"""What a set wants of each cluster, where each stands, and whose turn it is. Nothing here does I/O."""
