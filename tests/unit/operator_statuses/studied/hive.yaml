apiVersion: hive.openshift.io/v1
kind: ClusterDeployment
source: openshift/hive apis/hive/v1/clusterdeployment_types.go
failing:
- spec:
    installed: false
    installAttemptsLimit: 3
  status:
    installRestarts: 3
    installStartedTimestamp: '2026-03-11T08:02:00Z'
    conditions:
    - type: ProvisionFailed
      status: 'True'
      reason: UnknownError
      message: The installer quit while making the network
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ProvisionStopped
      status: 'True'
      reason: InstallAttemptsLimitReached
      message: No install attempts are left
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Provisioned
      status: 'False'
      reason: ProvisionStopped
      message: The install was given up
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: AuthenticationFailure
      status: 'False'
      reason: PlatformAuthSuccess
      message: The cloud credentials work
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallImagesNotResolved
      status: 'False'
      reason: ImagesResolved
      message: Release images were found
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallerImageResolutionFailed
      status: 'False'
      reason: InstallerImageResolved
      message: The installer image was found
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallLaunchError
      status: 'False'
      reason: InstallLaunchSuccessful
      message: The install pod started
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: RequirementsMet
      status: 'True'
      reason: AllRequirementsMet
      message: Preconditions hold
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: DNSNotReady
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: DeprovisionLaunchError
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: RelocationFailed
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallFailed
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallCompleted
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallStopped
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallRequirementsMet
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Hibernating
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Unreachable
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
- spec:
    installed: true
  status:
    apiURL: https://api.edge1.example.com:6443
    installedTimestamp: '2026-03-11T08:02:00Z'
    powerState: Running
    conditions:
    - type: Unreachable
      status: 'True'
      reason: ErrorConnectingToCluster
      message: The API certificate of the cluster has expired
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: AuthenticationFailure
      status: 'False'
      reason: PlatformAuthSuccess
      message: The cloud credentials work
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallImagesNotResolved
      status: 'False'
      reason: ImagesResolved
      message: Release images were found
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallerImageResolutionFailed
      status: 'False'
      reason: InstallerImageResolved
      message: The installer image was found
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallLaunchError
      status: 'False'
      reason: InstallLaunchSuccessful
      message: The install pod started
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: RequirementsMet
      status: 'True'
      reason: AllRequirementsMet
      message: Preconditions hold
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: DNSNotReady
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: DeprovisionLaunchError
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: RelocationFailed
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallFailed
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallCompleted
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallStopped
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallRequirementsMet
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ProvisionFailed
      status: 'False'
      reason: ProvisionSucceeded
      message: The install ended well
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ProvisionStopped
      status: 'False'
      reason: ProvisionNotStopped
      message: Installs are allowed
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Provisioned
      status: 'True'
      reason: Provisioned
      message: The cluster exists
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: SyncSetFailed
      status: 'False'
      reason: SyncSetApplySuccess
      message: Every sync set went through
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Hibernating
      status: 'False'
      reason: ResumingOrRunning
      message: The cluster is awake
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Running
      message: Machines are on
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
healthy:
- spec:
    installed: true
  status:
    apiURL: https://api.edge1.example.com:6443
    installedTimestamp: '2026-03-11T08:02:00Z'
    powerState: Running
    conditions:
    - type: AuthenticationFailure
      status: 'False'
      reason: PlatformAuthSuccess
      message: The cloud credentials work
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallImagesNotResolved
      status: 'False'
      reason: ImagesResolved
      message: Release images were found
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallerImageResolutionFailed
      status: 'False'
      reason: InstallerImageResolved
      message: The installer image was found
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: InstallLaunchError
      status: 'False'
      reason: InstallLaunchSuccessful
      message: The install pod started
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: RequirementsMet
      status: 'True'
      reason: AllRequirementsMet
      message: Preconditions hold
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: DNSNotReady
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: DeprovisionLaunchError
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: RelocationFailed
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallFailed
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallCompleted
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallStopped
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ClusterInstallRequirementsMet
      status: Unknown
      reason: Initialized
      message: Not evaluated so far
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ProvisionFailed
      status: 'False'
      reason: ProvisionSucceeded
      message: The install ended well
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: ProvisionStopped
      status: 'False'
      reason: ProvisionNotStopped
      message: Installs are allowed
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Provisioned
      status: 'True'
      reason: Provisioned
      message: The cluster exists
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: SyncSetFailed
      status: 'False'
      reason: SyncSetApplySuccess
      message: Every sync set went through
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Hibernating
      status: 'False'
      reason: ResumingOrRunning
      message: The cluster is awake
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Running
      message: Machines are on
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
    - type: Unreachable
      status: 'False'
      reason: ClusterReachable
      message: The API answers
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
---
apiVersion: hiveinternal.openshift.io/v1alpha1
kind: ClusterSync
source: openshift/hive apis/hiveinternal/v1alpha1/clustersync_types.go
failing:
- status:
    syncSets:
    - name: base-rbac
      observedGeneration: 3
      result: Failure
      lastTransitionTime: '2026-03-11T08:15:00Z'
      failureMessage: Namespace team-a is absent from the target cluster
    conditions:
    - type: Failed
      status: 'True'
      reason: Failure
      message: base-rbac does not apply
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    syncSets:
    - name: base-rbac
      observedGeneration: 3
      result: Success
      lastTransitionTime: '2026-03-11T08:15:00Z'
      firstSuccessTime: '2026-03-11T08:02:00Z'
    firstSuccessTime: '2026-03-11T08:02:00Z'
    conditions:
    - type: Failed
      status: 'False'
      reason: Success
      message: Everything went through
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastProbeTime: '2026-03-11T08:15:00Z'
