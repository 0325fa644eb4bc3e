"""Pulls from an OCI registry, for images and for charts."""
