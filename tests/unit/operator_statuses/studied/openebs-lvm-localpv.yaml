apiVersion: local.openebs.io/v1alpha1
kind: LVMVolume
source: openebs/lvm-localpv pkg/apis/openebs.io/lvm/v1alpha1/lvmvolume.go
failing:
- status:
    state: Failed
    error:
      code: InsufficientCapacity
      message: Volume group data has 3 GiB left and 50 GiB were asked for
healthy:
- status:
    state: Ready
