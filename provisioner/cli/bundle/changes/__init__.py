"""The work of `diff`, `migrate` and `convert`, which start in preview.py, migration.py and conversion.py."""
