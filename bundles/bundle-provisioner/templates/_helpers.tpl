{{- define "controller.labels" -}}
app.kubernetes.io/name: bundle-provisioner
app.kubernetes.io/part-of: {{ .Release.Name | quote }}
{{- end }}

{{- define "controller.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with .Values.resources }}
resources: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "controller.flags" -}}
- --listen=:8080
{{- if ne .Release.Namespace "rukpak-system" }}
- --system-namespace={{ .Release.Namespace }}
{{- end }}
{{- with .Values.classes }}
- --classes={{ join "," . }}
{{- end }}
{{- if .Values.requireServiceAccount }}
- --require-service-account
{{- end }}
{{- with .Values.notifySecret }}
- --notify-secret={{ . }}
{{- end }}
{{- if (.Values.fleet).enabled }}
- --fleet
{{- if .Values.fleet.providers }}
- --clusterprofile-provider-file=/etc/fleet/providers.json
{{- end }}
{{- end }}
{{- if ne .Values.logLevel "info" }}
- --log-level={{ .Values.logLevel }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "controller.proxy" -}}
{{- $proxy := .Values.proxy }}
{{- range $key, $variable := dict "http" "HTTP_PROXY" "https" "HTTPS_PROXY" }}
{{- $address := get $proxy $key }}
{{- if contains "@" $address }}
{{- fail (printf "proxy.%s has a login, which every reader of the Deployment would see. Put the address under %s in a Secret, and name that in proxy.secret" $key $variable) }}
{{- else if $address }}
- {name: {{ $variable }}, value: {{ toJson $address }}}
{{- else if $proxy.secret }}
- name: {{ $variable }}
  valueFrom:
    secretKeyRef: {name: {{ quote $proxy.secret }}, key: {{ $variable }}, optional: {{ eq $key "http" }}}
{{- end }}
{{- end }}
{{- if or $proxy.http $proxy.https $proxy.secret }}
- name: NO_PROXY
  value: {{ list "$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local" $proxy.noProxy | compact | join "," | toJson }}
{{- end }}
{{- end }}
