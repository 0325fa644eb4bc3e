apiVersion: apps/v1
kind: Deployment
metadata:
  name: bundle-provisioner
  namespace: rukpak-system
  labels:
    app.kubernetes.io/name: bundle-provisioner
    app.kubernetes.io/instance: bundle-provisioner
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bundle-provisioner
      app.kubernetes.io/instance: bundle-provisioner
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bundle-provisioner
        app.kubernetes.io/instance: bundle-provisioner
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: bundle-provisioner
      terminationGracePeriodSeconds: 60  # --shutdown-grace, and then 10 s for Helm to record a failure.
      enableServiceLinks: false  # A Service named provisioner-... would set our PROVISIONER_* variables.
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # The pause container then reaps what a killed git or Helm leaves behind.
      shareProcessNamespace: true
      containers:
      - name: controller
        image: localhost/bundle-provisioner:0.1.0
        command: [provisioner, run]
        args: ["--listen=:8080"]
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        ports:
        - {name: http, containerPort: 8080}
        terminationMessagePolicy: FallbackToLogsOnError
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 1
          failureThreshold: 120
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 384Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: scratch, mountPath: /tmp}
      volumes:
      - name: scratch
        emptyDir: {}
