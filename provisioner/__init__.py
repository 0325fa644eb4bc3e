"""A Kubernetes controller that installs Helm charts from BundleDeployments."""
