"""Finds what is probably wrong with an installed object although it passes for healthy.

`review.py` runs the checks that suit an object's kind. Most of them follow a row of `table.py`. A check reads the
cluster through a `Look`, which notes what the answer rests on, so that `news.py` can tell when to ask again.
"""
