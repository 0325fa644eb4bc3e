"""Charts from Helm repositories and registries, for the helm source and for dependencies."""
