"""Only names that were released here. Adoption is in reconcile/release/adoption."""
