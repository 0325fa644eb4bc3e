{{- /* Not in crds/, which Helm never upgrades. An annotation keeps each, and so every bundle, through an uninstall. */}}
{{- if .Values.crds.enabled }}
{{ .Files.Get "files/bundledeployments.yaml" }}
---
{{ .Files.Get "files/bundlesets.yaml" }}
{{- end }}
