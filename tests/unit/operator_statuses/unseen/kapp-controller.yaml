apiVersion: kappctrl.k14s.io/v1alpha1
kind: App
source: carvel-dev/kapp-controller pkg/apis/kappctrl/v1alpha1/types.go
failing:
- generation: 1
  status:
    consecutiveReconcileFailures: 14
    friendlyDescription: 'Reconcile failed: the fetch step exited with code 1'
    usefulErrorMessage: The repository has no branch called mian
    fetch:
      exitCode: 1
      error: The fetch step exited with code 1
      stderr: The repository has no branch called mian
      updatedAt: '2026-03-11T08:15:00Z'
    observedGeneration: 1
    conditions:
    - type: ReconcileFailed
      status: 'True'
      message: The fetch step exited with code 1
healthy:
- generation: 1
  status:
    consecutiveReconcileSuccesses: 220
    friendlyDescription: Reconcile succeeded
    fetch:
      exitCode: 0
      updatedAt: '2026-03-11T08:15:00Z'
    template:
      exitCode: 0
      updatedAt: '2026-03-11T08:15:00Z'
    deploy:
      exitCode: 0
      updatedAt: '2026-03-11T08:15:00Z'
      finished: true
      stdout: Nothing to change
    observedGeneration: 1
    conditions:
    - type: ReconcileSucceeded
      status: 'True'
---
apiVersion: packaging.carvel.dev/v1alpha1
kind: PackageInstall
source: carvel-dev/kapp-controller pkg/apis/packaging/v1alpha1/package_install.go
failing:
- generation: 1
  status:
    friendlyDescription: 'Reconcile failed: no package version meets >=9.0.0'
    usefulErrorMessage: No package version meets >=9.0.0
    observedGeneration: 1
    conditions:
    - type: ReconcileFailed
      status: 'True'
      message: No package version meets >=9.0.0
healthy:
- generation: 1
  status:
    friendlyDescription: Reconcile succeeded
    version: 1.4.2
    lastAttemptedVersion: 1.4.2
    observedGeneration: 1
    conditions:
    - type: ReconcileSucceeded
      status: 'True'
