apiVersion: kpack.io/v1alpha2
kind: Image
source: buildpacks-community/kpack pkg/apis/build/v1alpha2/image_types.go
failing:
- generation: 1
  status:
    buildCounter: 4
    latestBuildRef: web-build-4
    latestBuildReason: COMMIT
    observedGeneration: 1
    conditions:
    - type: Ready
      status: 'False'
      reason: BuildFailed
      message: No buildpack recognised the source in build 4
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BuilderReady
      status: 'True'
      reason: BuilderReady
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BuilderUpToDate
      status: 'True'
      reason: BuilderUpToDate
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    observedGeneration: 1
    conditions:
    - type: Ready
      status: Unknown
      reason: ResolverNotReady
      message: 'The git source cannot be resolved: access was denied'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BuilderReady
      status: 'True'
      reason: BuilderReady
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BuilderUpToDate
      status: 'True'
      reason: BuilderUpToDate
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    buildCounter: 5
    latestBuildRef: web-build-5
    latestBuildReason: COMMIT
    latestImage: registry.example.com/web@sha256:9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d
    observedGeneration: 1
    conditions:
    - type: Ready
      status: 'True'
      reason: UpToDate
      message: Build 5 produced the current image
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BuilderReady
      status: 'True'
      reason: BuilderReady
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BuilderUpToDate
      status: 'True'
      reason: BuilderUpToDate
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: kpack.io/v1alpha2
kind: Builder
source: buildpacks-community/kpack pkg/apis/build/v1alpha2/builder_types.go
failing:
- generation: 1
  status:
    observedGeneration: 1
    conditions:
    - type: Ready
      status: 'False'
      reason: NoLatestImage
      message: Nothing has been published
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: UpToDate
      status: 'False'
      reason: ReconcileFailed
      message: The store has no buildpack example/java
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    latestImage: registry.example.com/builder@sha256:9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d
    observedGeneration: 1
    conditions:
    - type: Ready
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: UpToDate
      status: 'False'
      reason: ReconcileFailed
      message: 'The registry refused the push: credentials have expired'
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    latestImage: registry.example.com/builder@sha256:9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d9c3d
    os: linux
    observedStackGeneration: 1
    observedStoreGeneration: 1
    observedGeneration: 1
    conditions:
    - type: Ready
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: UpToDate
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
