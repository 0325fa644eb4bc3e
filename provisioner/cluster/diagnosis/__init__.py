"""From an unhealthy object down to its deepest cause.

`examiner` walks the objects that `owned` and `claims` find, and `evidence` picks what Kubernetes says of each. `waits`
tells what is no fault, `rollout` what an update means for the old pods, and `memory` when a fault is over. `report`
folds all that into lines, and `excerpts` adds containers' logs. No cause needs to be recognised by its text; `advice`
only adds a fix to some.
"""
