"""Taking over what is already in the cluster.

`admit` runs before Helm's first change, `advance` in every pass until the old objects are retired, and `abandon` if
the bundle is deleted before that. Each records a step in `status.adoption` before it takes it.
"""
