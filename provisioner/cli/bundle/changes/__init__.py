"""What applying a BundleDeployment would change. It starts in preview.py."""
