# A pod with one CPU of its own. `kubectl logs pinned` shows which.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: one-cpu
spec:
  spec:
    devices:
      requests:
      - name: cpus
        exactly:
          deviceClassName: dra.cpu
          # In individual mode, write `count: 1` instead.
          capacity:
            requests:
              dra.cpu/cpu: "1"
---
apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  terminationGracePeriodSeconds: 1
  resourceClaims:
  - name: cpus
    resourceClaimTemplateName: one-cpu
  containers:
  - name: main
    image: busybox:1
    command: [sh, -c, "grep Cpus_allowed_list /proc/self/status; exec sleep 2147483647"]
    resources:
      claims:
      - name: cpus
