"""Generated from secret.proto by `make protos`."""
