{{- $extraCAs := or .Values.extraCAs.pem .Values.extraCAs.configMap }}
{{- $fleet := and (.Values.fleet).enabled .Values.fleet | default dict }}
{{- $annotations := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
{{- /* The hub reads the file once, so a change must replace its pods. */}}
{{- with $fleet.providers }}
{{- $_ := set $annotations "checksum/providers" (toJson . | sha256sum) }}
{{- end }}
{{- range $index, $selector := .Values.shards | default (list "") }}
{{- with $ }}
{{- /* The first always has the same name, so that no change of values deletes the last working pod. */}}
{{- $name := ternary .Release.Name (printf "%s-%d" .Release.Name (add1 $index)) (eq $index 0) }}
{{- $identity := dict "app.kubernetes.io/name" "bundle-provisioner" "app.kubernetes.io/instance" $name }}
{{- $labels := merge (dict) $identity (include "controller.labels" . | fromYaml) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- /* An old pod stays until a new one has been ready for a while, so a bad upgrade leaves a working controller. */}}
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ toJson $identity }}
  template:
    metadata:
      labels: {{ merge (dict) $labels (.Values.podLabels | default dict) | toJson }}
      annotations: {{ merge (dict) (.Values.podAnnotations | default dict) $annotations | toJson }}
    spec:
      serviceAccountName: {{ quote .Release.Name }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds | default 60 | int }}
      {{- /* A Service named provisioner-... would set our PROVISIONER_* variables. */}}
      enableServiceLinks: false
      {{- /* The pause container then reaps what a killed git or Helm leaves behind. */}}
      shareProcessNamespace: true
      {{- with .Values.podSecurityContext }}
      securityContext: {{ toJson . }}
      {{- end }}
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if or $extraCAs $fleet.initContainers }}
      initContainers:
      {{- end }}
      {{- range $fleet.initContainers }}
      - {{ toJson . }}
      {{- end }}
      {{- if $extraCAs }}
      - name: authorities
        {{- include "controller.image" . | nindent 8 }}
        command: [python, -c, {{ .Files.Get "files/join_authorities.py" | toJson }}, /tmp/authorities.pem]
        env:
        - {name: EXTRA_CAS, value: {{ .Values.extraCAs.pem | default "" | toJson }}}
        volumeMounts:
        - {name: scratch, mountPath: /tmp}
        {{- if .Values.extraCAs.configMap }}
        - {name: extra-cas, mountPath: /etc/extra-cas}
        {{- end }}
      {{- end }}
      containers:
      - name: controller
        {{- include "controller.image" . | nindent 8 }}
        command: [provisioner, run]
        args:
        {{- include "controller.flags" . | nindent 8 }}
        {{- with $selector }}
        - {{ printf "--shard-selector=%s" . | toJson }}
        {{- end }}
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        {{- include "controller.proxy" . | indent 8 }}
        {{- if $extraCAs }}
        - {name: SSL_CERT_FILE, value: /tmp/authorities.pem}
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: http, containerPort: 8080}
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
        volumeMounts:
        - {name: scratch, mountPath: /tmp}
        {{- if $fleet.providers }}
        - {name: fleet-providers, mountPath: /etc/fleet, readOnly: true}
        {{- end }}
        {{- range $fleet.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      - name: scratch
        emptyDir: {}
      {{- if $fleet.providers }}
      - name: fleet-providers
        configMap: {name: {{ .Release.Name }}-providers}
      {{- end }}
      {{- range $fleet.volumes }}
      - {{ toJson . }}
      {{- end }}
      {{- with .Values.extraCAs.configMap }}
      - name: extra-cas
        configMap:
          name: {{ quote . }}
          items: [{key: {{ quote $.Values.extraCAs.key }}, path: configMap}]
      {{- end }}
{{- end }}
{{- end }}
