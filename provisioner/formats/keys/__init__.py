"""Values keys that a chart does not know. `unknown.warnings` is the way in."""
