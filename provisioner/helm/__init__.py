"""Helm: its processes, its output and its release records."""
