{{- /* Not in crds/, which Helm never upgrades. Its annotation keeps it, and so every bundle, through an uninstall. */}}
{{- if .Values.crds.enabled }}
{{ .Files.Get "files/bundledeployments.yaml" }}
{{- end }}
