{{- if .Values.webhook.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "webhook.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  {{- include "webhook.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    {{- include "driver.selector" . | nindent 4 }}
    app.kubernetes.io/component: webhook
  ports:
  - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "webhook.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  selector:
    matchLabels:
      {{- include "driver.selector" . | nindent 6 }}
      app.kubernetes.io/component: webhook
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        {{- include "driver.labels" . | nindent 8 }}
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: {{ include "webhook.name" . | quote }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values.webhook $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.webhook.podSecurityContext }}
      securityContext: {{ toJson . }}
      {{- end }}
      containers:
      - name: webhook
        image: {{ include "driver.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [cpu-driver, webhook]
        args:
        - --tls-cert-file=/tls/tls.crt
        - --tls-private-key-file=/tls/tls.key
        - --log-level={{ .Values.logLevel }}
        terminationMessagePolicy: FallbackToLogsOnError
        ports:
        - {name: https, containerPort: 8443}
        startupProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          timeoutSeconds: 5
        lifecycle:
          preStop:  # The API server goes on calling until it learns that the pod is leaving.
            sleep: {seconds: 3}
        {{- with .Values.webhook.resources }}
        resources: {{- toYaml . | nindent 10 }}
        {{- end }}
        securityContext: {{- include "driver.securityContext" .Values.webhook.securityContext | nindent 10 }}
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: {{ include "webhook.secret" . | quote }}}
{{- end }}
