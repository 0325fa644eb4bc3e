"""What applying a BundleDeployment would change. `diff` starts in preview.py, and `migrate` in migration.py."""
