"""The Kubernetes API: requests, watches, the Lease, and what can be learnt about installed objects."""
