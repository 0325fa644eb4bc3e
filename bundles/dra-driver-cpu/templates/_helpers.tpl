{{- define "driver.name" -}}
{{ .Values.fullnameOverride | default .Release.Name }}
{{- end }}

{{- define "driver.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "driver.labels" -}}
{{ include "driver.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "driver.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The best version of resource.k8s.io that the cluster serves. */}}
{{- define "driver.resourceApi" -}}
{{- $served := .Capabilities.APIVersions -}}
{{- $minor := regexFind "^[0-9]+" .Capabilities.KubeVersion.Minor | int -}}
{{- if .Values.resourceApiVersion -}} resource.k8s.io/{{ .Values.resourceApiVersion }}
{{- else if $served.Has "resource.k8s.io/v1" -}} resource.k8s.io/v1
{{- else if $served.Has "resource.k8s.io/v1beta2" -}} resource.k8s.io/v1beta2
{{- else if $served.Has "resource.k8s.io/v1beta1" -}} resource.k8s.io/v1beta1
{{- else if $served.Has "resource.k8s.io/v1alpha3/DeviceClass" -}} resource.k8s.io/v1alpha3
{{- else if lt $minor 31 -}}
{{- fail (printf "The CPU driver needs Kubernetes 1.31 or later, and this cluster is 1.%d. Upgrade it: from 1.34 Dynamic Resource Allocation is on by default, and before that it needs the feature gate DynamicResourceAllocation" $minor) -}}
{{- else -}}
{{- $version := get (dict "31" "v1alpha3" "32" "v1beta1" "33" "v1beta1") (toString $minor) | default "v1" -}}
{{- fail (printf "Dynamic Resource Allocation is off in this cluster. Set --feature-gates=DynamicResourceAllocation=true on kube-apiserver, kube-controller-manager, kube-scheduler and every kubelet, and --runtime-config=resource.k8s.io/%s=true on kube-apiserver" $version) -}}
{{- end -}}
{{- end }}

{{/* The API server refuses a privileged container that forbids escalation. */}}
{{- define "driver.securityContext" -}}
{{- $given := . | default dict -}}
{{- toYaml (ternary (omit $given "allowPrivilegeEscalation") $given (eq (toString $given.privileged) "true")) -}}
{{- end }}

{{/* grouped or individual, or nothing while only the nodes can find out. */}}
{{- define "driver.mode" -}}
{{- if ne .Values.cpuDeviceMode "auto" -}}
{{ .Values.cpuDeviceMode }}
{{- else if ne (include "driver.resourceApi" .) "resource.k8s.io/v1" -}}
individual
{{- else if .Release.IsUpgrade -}}
{{- $mode := "" -}}
{{- range (lookup "resource.k8s.io/v1" "ResourceSlice" "" "").items -}}
{{- $mode = dig "metadata" "labels" "dra.cpu/auto-mode" $mode . -}}
{{- end -}}
{{ $mode }}
{{- end -}}
{{- end }}

{{- define "webhook.name" -}}
{{ .Release.Name | replace "." "-" }}-webhook
{{- end }}

{{- define "webhook.metadata" -}}
name: {{ include "webhook.name" . | quote }}
labels:
  {{- include "driver.labels" . | nindent 2 }}
  app.kubernetes.io/component: webhook
{{- end }}

{{- define "webhook.secret" -}}
{{ include "webhook.name" . }}-{{ ternary "issued" "tls" .Values.webhook.certManager.enabled }}
{{- end }}
