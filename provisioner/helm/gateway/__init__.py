"""Helm reaches the API server through us, so it can render and apply exactly as stock Helm does.

`server` listens on loopback and passes requests on with our login. In an action, each request passes these in turn:
`ledger` notes what became of each object, `traffic` admits the revision and adds our labels, `guard` has every deletion
judged, and `placeholders` keeps what others have filled in. In a dry run, `lookups` stands in for the first three.
"""
