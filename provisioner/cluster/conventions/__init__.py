"""Reads a custom resource's status by the conventions that operators share. It knows no vendor and no kind.

`vocabulary` gives words their tone, `conditions` and `fields` turn a status into signals, and `weighing` picks the
signal that speaks for the object. A status may hold anything, so nothing here trusts a type.
"""
