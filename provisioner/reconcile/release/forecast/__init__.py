"""Foresees an install or an upgrade, and changes nothing. `diff` and approval both come here, to `forecaster`."""
