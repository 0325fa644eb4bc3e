apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodeState
source: k8snetworkplumbingwg/sriov-network-operator api/v1/sriovnetworknodestate_types.go
failing:
- status:
    interfaces:
    - name: ens1f0
      driver: ice
      pciAddress: 0000:3b:00.0
      vendor: '8086'
      deviceID: 159b
      mtu: 1500
      linkType: ETH
      linkAdminState: up
      totalvfs: 64
    syncStatus: Failed
    lastSyncError: The kernel refused to create 8 virtual functions on 0000:3b:00.0
healthy:
- status:
    interfaces:
    - name: ens1f0
      driver: ice
      pciAddress: 0000:3b:00.0
      vendor: '8086'
      deviceID: 159b
      mtu: 1500
      linkType: ETH
      linkAdminState: up
      totalvfs: 64
      numVfs: 8
    syncStatus: Succeeded
