apiVersion: topolvm.io/v1
kind: LogicalVolume
source: topolvm/topolvm api/v1/logicalvolume_types.go
failing:
- spec:
    size: 40Gi
    nodeName: node-2
  status:
    code: 8
    message: The volume group has 2 GiB free and 40 GiB were asked for
healthy:
- spec:
    size: 40Gi
    nodeName: node-2
  status:
    volumeID: a91e64d3-27fb-4e08-b5c2-6d3f80c7e1a4
    currentSize: 40Gi
