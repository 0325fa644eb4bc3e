"""What runs all the time: `main` puts together `triggers`, the `queue`, `reconcile`, the Lease and the `metrics`.

The modules that only hold released names say so in their first line.
"""
