"""From an unhealthy object down to its deepest cause.

`examiner` walks the objects, `evidence` picks what Kubernetes says of each, `report` folds that into lines, and
`excerpts` adds containers' logs. No cause is recognised by its text; `advice` only adds a fix to some.
"""
