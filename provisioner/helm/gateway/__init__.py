"""Helm reaches the API server through us, so it can render and apply exactly as stock Helm does.

`server` listens on loopback and passes requests on with our login. `traffic` is what we do with the requests of one
action; it uses `overlay` to add to objects, `record_secret` to read Helm's records, and `absences` to save requests.
`guard` comes after it, and has every deletion judged.
"""
