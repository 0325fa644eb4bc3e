apiVersion: v2
name: example-addons
description: A toy network operator, which drains its node as SR-IOV's does
version: 0.1.0
