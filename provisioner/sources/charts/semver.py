"""Versions and ranges. They live in `provisioner.api.semver`, where the formats can reach them too."""

from provisioner.api.semver import Range, Version, is_exact, parse

__all__ = ["Range", "Version", "is_exact", "parse"]
