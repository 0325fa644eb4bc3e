"""Everything that changes a Helm release.

`desired` says what should be installed. `converge` asks the planner what to do, and hands each action to `execute` as
a job; `deploy`, `rollback` and `uninstall` make those jobs.
"""
