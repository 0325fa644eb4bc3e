apiVersion: v2
name: bundle-provisioner
description: A Kubernetes controller that installs Helm charts and says what happened
type: application
version: 0.1.0
appVersion: 0.1.0
