"""The Kubernetes API: requests, watches, Events and the health of installed objects."""
