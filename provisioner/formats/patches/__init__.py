"""`spec.patches`: `steps` reads them, `engine` has kustomize apply them, and `chart` hands the result to Helm."""
