apiVersion: v2
name: example-networks
description: A network for the toy operator to configure
version: 0.1.0
