"""The parts of the kubelet's and NRI's protocols that we use. `make protos` regenerates the stubs."""
