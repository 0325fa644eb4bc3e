apiVersion: submariner.io/v1
kind: Gateway
source: submariner-io/submariner pkg/apis/submariner.io/v1/types.go
failing:
- status:
    version: v0.19.0
    haStatus: active
    localEndpoint:
      cluster_id: east
      cable_name: submariner-cable-east-10-1-0-4
      hostname: east-gw
      subnets:
      - 10.10.0.0/16
      private_ip: 10.1.0.4
      public_ip: 203.0.113.1
      nat_enabled: true
      backend: libreswan
    statusFailure: ''
    connections:
    - status: error
      statusMessage: Health pings to the west gateway get no reply
      endpoint:
        cluster_id: west
        cable_name: submariner-cable-west-10-2-0-4
        hostname: west-gw
        subnets:
        - 10.20.0.0/16
        private_ip: 10.2.0.4
        public_ip: 203.0.113.2
        nat_enabled: true
        backend: libreswan
      usingIP: 203.0.113.2
      usingNAT: true
- status:
    version: v0.19.0
    haStatus: passive
    localEndpoint:
      cluster_id: east
      cable_name: submariner-cable-east-10-1-0-4
      hostname: east-gw
      subnets:
      - 10.10.0.0/16
      private_ip: 10.1.0.4
      public_ip: 203.0.113.1
      nat_enabled: true
      backend: libreswan
    statusFailure: The cable driver did not start
    connections: []
healthy:
- status:
    version: v0.19.0
    haStatus: active
    localEndpoint:
      cluster_id: east
      cable_name: submariner-cable-east-10-1-0-4
      hostname: east-gw
      subnets:
      - 10.10.0.0/16
      private_ip: 10.1.0.4
      public_ip: 203.0.113.1
      nat_enabled: true
      backend: libreswan
    statusFailure: ''
    connections:
    - status: connected
      statusMessage: ''
      endpoint:
        cluster_id: west
        cable_name: submariner-cable-west-10-2-0-4
        hostname: west-gw
        subnets:
        - 10.20.0.0/16
        private_ip: 10.2.0.4
        public_ip: 203.0.113.2
        nat_enabled: true
        backend: libreswan
      usingIP: 203.0.113.2
      usingNAT: true
- status:
    version: v0.19.0
    haStatus: passive
    localEndpoint:
      cluster_id: east
      cable_name: submariner-cable-east-10-1-0-4
      hostname: east-gw
      subnets:
      - 10.10.0.0/16
      private_ip: 10.1.0.4
      public_ip: 203.0.113.1
      nat_enabled: true
      backend: libreswan
    statusFailure: ''
    connections: []
---
apiVersion: submariner.io/v1
kind: GlobalEgressIP
source: submariner-io/submariner pkg/apis/submariner.io/v1/types.go
failing:
- status:
    conditions:
    - type: Allocated
      status: 'False'
      reason: IPPoolAllocationFailed
      message: The global range has fewer than 8 free addresses
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    allocatedIPs:
    - 242.0.255.252
    conditions:
    - type: Allocated
      status: 'True'
      reason: Success
      message: One address is reserved
      lastTransitionTime: '2026-03-11T08:15:00Z'
