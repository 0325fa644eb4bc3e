"""Flux's HelmRelease and its source, as a BundleDeployment. `release.convert` is the way in. No I/O."""
