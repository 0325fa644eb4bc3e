{{- if .Values.serviceMonitor.enabled }}
{{- $name := printf "%s-metrics" (.Release.Name | replace "." "-") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "controller.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "controller.labels" . | nindent 4 }}
  ports:
  - {name: http, port: 8080, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) (.Values.serviceMonitor.labels | default dict) (include "controller.labels" . | fromYaml) | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "controller.labels" . | nindent 6 }}
  endpoints:
  - port: http
    path: /metrics
    {{- with .Values.serviceMonitor.interval }}
    interval: {{ . }}
    {{- end }}
{{- end }}
