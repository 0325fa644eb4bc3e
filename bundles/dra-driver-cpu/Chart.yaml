apiVersion: v2
name: dra-driver-cpu
description: A DRA driver that gives pods exclusive CPUs
type: application
version: 0.1.0
appVersion: 0.1.0
