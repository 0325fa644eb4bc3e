{{- if and (.Values.fleet).enabled (.Values.fleet).providers }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-providers
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "controller.labels" . | nindent 4 }}
data:
  providers.json: {{ dict "providers" .Values.fleet.providers | toJson | toJson }}
{{- end }}
