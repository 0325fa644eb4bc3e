# Helm 4 takes a post-renderer only as a plugin.
apiVersion: v1
type: postrenderer/v1
name: provisioner
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
  - command: /bin/sh
    args: ["${HELM_PLUGIN_DIR}/hand-over.sh"]
