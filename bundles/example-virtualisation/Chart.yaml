apiVersion: v2
name: example-virtualisation
description: A toy virtual machine whose PodDisruptionBudget blocks any drain
version: 0.1.0
