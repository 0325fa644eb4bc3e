"""The container runtime's side: NRI tells us of each container, and we answer with its CPUs."""
