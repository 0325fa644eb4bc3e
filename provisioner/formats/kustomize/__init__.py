"""The class core-rukpak-io-kustomize: an overlay, or any tree of YAML files.

`reach` finds the files that kustomize would read, and `build` runs it on a tree that holds only those.
"""
