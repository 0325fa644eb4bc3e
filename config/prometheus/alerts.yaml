# Example rules. For the Prometheus operator, put them under the `spec` of a PrometheusRule.
groups:
- name: bundle-provisioner
  rules:
  - alert: BundleNotReady
    expr: max by (name) (provisioner_bundle_ready{reason!="Suspended"}) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.name }} is not ready; run `kubectl bundle status {{ $labels.name }}`"
  - alert: BundleHasWarnings
    expr: max by (name) (provisioner_bundle_warning) == 1
    for: 1h
    labels: {severity: info}
    annotations:
      summary: "Something is probably wrong with {{ $labels.name }}; run `kubectl bundle status {{ $labels.name }}`"
  - alert: BundleNotificationsFail
    expr: max by (name) (provisioner_notification_problems) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Notifications of {{ $labels.name }} do not arrive; the controller's log and the Events NotificationFailed say why"
  - alert: BundleSourceIsDown
    expr: max by (name) (provisioner_source_up) == 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "The source of {{ $labels.name }} cannot be fetched; its condition Unpacked has the cause"
  - alert: BundleProvisionerHasNoLeader
    expr: max by (shard) (provisioner_leader) == 0 or absent(provisioner_leader)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No controller is working{{ with $labels.shard }} for {{ . }}{{ end }}; check its pods, and that they are scraped"
  - alert: BundleProvisionerIsBehind
    expr: provisioner_queue_depth > 100
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The queue is not draining; raise --concurrency, or add a shard
  - alert: BundleDriftKeepsReturning
    expr: increase(provisioner_drift_repairs_total[1h]) > 10
    labels: {severity: info}
    annotations:
      summary: Something keeps changing installed objects; see the Events DriftRepaired
  - alert: BundleSetIsStalled
    expr: >-
      max by (name) (provisioner_set_ready{reason=~"Halted|ClustersFailed|InvalidSpec|UnpackFailed|UninstallFailed|ReconcileFailed"}) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.name }} has stalled; run `kubectl bundle set status {{ $labels.name }}`"
  - alert: BundleMemberIsDown
    expr: max by (cluster) (provisioner_member_up) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The hub cannot work on {{ $labels.cluster }}; `kubectl bundle cluster list` has the cause"
