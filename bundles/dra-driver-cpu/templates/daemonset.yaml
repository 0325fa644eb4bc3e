{{- $root := .Values.kubeletRootDir | trimSuffix "/" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "driver.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "driver.labels" . | nindent 4 }}
    app.kubernetes.io/component: plugin
spec:
  selector:
    matchLabels:
      {{- include "driver.selector" . | nindent 6 }}
      app.kubernetes.io/component: plugin
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0  # Two plugins on one node would share their sockets.
  template:
    metadata:
      labels:
        {{- include "driver.labels" . | nindent 8 }}
        app.kubernetes.io/component: plugin
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "driver.name" . | quote }}
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{ toJson . }}
      {{- end }}
      containers:
      - name: plugin
        image: {{ include "driver.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [cpu-driver, plugin]
        args:
        - --cpu-device-mode={{ .Values.cpuDeviceMode }}
        - --group-by={{ .Values.groupBy }}
        - {{ printf "--reserved-cpus=%s" (ternary "" (toString .Values.reservedCPUs) (kindIs "invalid" .Values.reservedCPUs)) | quote }}
        - {{ printf "--kubelet-root=%s" $root | quote }}
        - --listen=:{{ .Values.healthzPort }}
        - --log-level={{ .Values.logLevel }}
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        terminationMessagePolicy: FallbackToLogsOnError
        ports:
        - name: http
          containerPort: {{ .Values.healthzPort }}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 1
          failureThreshold: 120
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 2
          timeoutSeconds: 2
        {{- with .Values.resources }}
        resources: {{- toYaml . | nindent 10 }}
        {{- end }}
        securityContext: {{- include "driver.securityContext" .Values.securityContext | nindent 10 }}
        volumeMounts:
        - {name: plugin, mountPath: {{ printf "%s/plugins/dra.cpu" $root | quote }}}
        - {name: registry, mountPath: {{ printf "%s/plugins_registry" $root | quote }}}
        - {name: cpu-manager, mountPath: {{ printf "%s/cpu_manager_state" $root | quote }}, readOnly: true}
        - {name: cdi, mountPath: /var/run/cdi}
        - {name: nri, mountPath: /var/run/nri}
      volumes:
      - name: plugin
        hostPath: {path: {{ printf "%s/plugins/dra.cpu" $root | quote }}, type: DirectoryOrCreate}
      - name: registry
        hostPath: {path: {{ printf "%s/plugins_registry" $root | quote }}, type: Directory}
      - name: cpu-manager
        hostPath: {path: {{ printf "%s/cpu_manager_state" $root | quote }}, type: File}
      - name: cdi
        hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
      - name: nri
        hostPath: {path: /var/run/nri, type: DirectoryOrCreate}
