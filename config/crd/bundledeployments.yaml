apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundledeployments.core.rukpak.io
spec:
  group: core.rukpak.io
  scope: Cluster
  names:
    kind: BundleDeployment
    listKind: BundleDeploymentList
    plural: bundledeployments
    singular: bundledeployment
    shortNames: [bd, bds]
  versions:
  - name: v1alpha2
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Install State, type: string, jsonPath: '.status.conditions[?(@.type=="Installed")].reason'}
    - {name: Chart, type: string, jsonPath: .status.release.chart}
    - {name: Version, type: string, jsonPath: .status.release.chartVersion}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    - {name: Provisioner, type: string, jsonPath: .spec.provisionerClassName, priority: 1}
    schema:
      openAPIV3Schema:
        description: A bundle to install, and what happened when it was installed.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 52
          message: metadata.name is also the Helm release's name; use at most 52 characters
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to install, and where.
            type: object
            required: [provisionerClassName, installNamespace, source]
            properties:
              provisionerClassName:
                description: core-rukpak-io-helm, -plain or -registry. Any other class is left to another controller. Immutable.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: provisionerClassName is immutable; delete the BundleDeployment and create it again
              installNamespace:
                description: Where the release is stored, and the default namespace of its objects. Immutable.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: installNamespace is immutable; delete the BundleDeployment and create it again
              source:
                description: Where the bundle's files come from. Set `type` and the member of that name.
                type: object
                required: [type]
                x-kubernetes-validations:
                - rule: "(self.type == 'builtin') == has(self.builtin)"
                  message: "set source.builtin when source.type is builtin, and only then"
                - rule: "(self.type == 'http') == has(self.http)"
                  message: "set source.http when source.type is http, and only then"
                - rule: "(self.type == 'git') == has(self.git)"
                  message: "set source.git when source.type is git, and only then"
                - rule: "(self.type == 'image') == has(self.image)"
                  message: "set source.image when source.type is image, and only then"
                - rule: "(self.type == 'helm') == has(self.helm)"
                  message: "set source.helm when source.type is helm, and only then"
                - rule: "(self.type == 'configMaps') == (has(self.configMaps) && size(self.configMaps) > 0)"
                  message: "list at least one ConfigMap in source.configMaps when source.type is configMaps, and only then"
                properties:
                  type:
                    description: The name of the member that is set.
                    type: string
                    enum: [builtin, http, configMaps, git, image, helm]
                  builtin:
                    description: A chart that ships with the controller.
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: For example dra-driver-cpu.
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  http:
                    description: A .tgz archive on a web server.
                    type: object
                    required: [url]
                    properties:
                      url:
                        description: The archive's address.
                        type: string
                        maxLength: 8192
                        x-kubernetes-validations:
                        - rule: self.matches('^(?i)https?://[^/\\s]')
                          message: write a URL that starts with https:// or http://
                      auth: &auth
                        description: How to connect.
                        type: object
                        properties:
                          secret:
                            description: A Secret in the system namespace with username and password, or for SSH ssh-privatekey and ssh-knownhosts.
                            type: object
                            properties:
                              name: {type: string, maxLength: 253}
                          insecureSkipVerify:
                            description: Accept any TLS certificate.
                            type: boolean
                  git:
                    description: A folder of a git repository.
                    type: object
                    required: [repository, ref]
                    properties:
                      repository:
                        description: The address, over https://, http://, ssh:// or git://, or as user@host:path.
                        type: string
                        maxLength: 2048
                        x-kubernetes-validations:
                        - rule: self.matches('^((?i:https?|ssh|git)://[^-/\\s]|[\\w][\\w.-]*@[^-/\\s][^/\\s]*:\\S|[\\w][\\w-]*[.][\\w.-]+:[^:\\s])')
                          message: write an address that starts with https://, http://, ssh:// or git://, or user@host:path
                      directory:
                        description: The bundle's folder. The default is the repository's root.
                        type: string
                        maxLength: 1024
                        x-kubernetes-validations:
                        - rule: "!self.startsWith('/') && !('/' + self + '/').contains('/../')"
                          message: write a path inside the repository, such as charts/app, with no leading / and no ..
                      ref:
                        description: One of branch, tag and commit.
                        type: object
                        x-kubernetes-validations:
                        - rule: "[self.?branch, self.?tag, self.?commit].exists_one(each, each.orValue('') != '')"
                          message: set exactly one of branch, tag and commit
                        properties:
                          branch: {type: string, maxLength: 255}
                          tag: {type: string, maxLength: 255}
                          commit:
                            type: string
                            maxLength: 64
                            x-kubernetes-validations:
                            - rule: self.matches('^([0-9a-fA-F]{7,64})?$')
                              message: write the commit's hash; a name goes in branch or tag
                      auth: *auth
                  image:
                    description: The file system of a container image.
                    type: object
                    required: [ref]
                    properties:
                      ref:
                        description: For example registry.example/team/bundle:1.2, or with @sha256:... for a digest.
                        type: string
                        maxLength: 1024
                        x-kubernetes-validations:
                        - rule: self.matches('^[\\w\\[]\\S*$') && !self.contains('://')
                          message: write an image reference such as registry.example/team/bundle:1.2, with no scheme
                      pullSecret:
                        description: A Docker config Secret in the system namespace.
                        type: string
                        maxLength: 253
                      insecureSkipTLSVerify:
                        description: Accept any TLS certificate.
                        type: boolean
                      certificateData:
                        description: Further certificate authorities to trust, as PEM.
                        type: string
                  helm:
                    description: A chart in a Helm repository or an OCI registry.
                    type: object
                    required: [repository, chart]
                    properties:
                      repository:
                        description: The folder that holds index.yaml, or oci://host/path.
                        type: string
                        maxLength: 2048
                        x-kubernetes-validations:
                        - rule: self.matches('^(?i)(https?|oci)://[^/\\s]')
                          message: write a URL that starts with https://, http:// or oci://
                      chart:
                        description: The chart's name.
                        type: string
                        minLength: 1
                        maxLength: 253
                      version:
                        description: A version, or a range such as ^1.2. The default is the newest that is no pre-release.
                        type: string
                        maxLength: 255
                      auth: *auth
                  configMaps:
                    description: ConfigMaps in the system namespace. Each key becomes a file.
                    type: array
                    maxItems: 256
                    items:
                      type: object
                      required: [configMap]
                      properties:
                        configMap:
                          type: object
                          required: [name]
                          properties:
                            name: {type: string, minLength: 1, maxLength: 253}
                        path:
                          description: The folder that the keys go into. The default is the bundle's root.
                          type: string
                          maxLength: 1024
                          x-kubernetes-validations:
                          - rule: "!self.startsWith('/') && !('/' + self + '/').contains('/../')"
                            message: write a path inside the bundle, such as templates, with no leading / and no ..
              config:
                description: Settings for the bundle.
                type: object
                # Other provisioner classes keep their own settings here.
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  values:
                    description: The chart's values, as a YAML string (read as `helm -f` reads a file) or an object.
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFrom:
                    description: Values from Secrets and ConfigMaps in the system namespace. Later ones win, and `values` wins over all.
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      x-kubernetes-validations:
                      - rule: has(self.secret) != has(self.configMap)
                        message: set either secret or configMap
                      properties:
                        secret: &named
                          type: object
                          required: [name]
                          properties:
                            name: {type: string, minLength: 1, maxLength: 253}
                        configMap: *named
                        key:
                          description: The key that holds the YAML. The default is values.yaml.
                          type: string
                          minLength: 1
              preflight:
                description: Checks before an install or an upgrade.
                type: object
                properties:
                  crdUpgradeSafety:
                    description: Refuses a change to a CRD that would strand stored objects.
                    type: object
                    properties:
                      disabled: {type: boolean}
              createNamespace:
                description: Create installNamespace if it is missing. It is never deleted.
                type: boolean
              serviceAccountName:
                description: A ServiceAccount in installNamespace. Everything for this bundle is done with its rights.
                type: string
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
              timeout:
                description: The time allowed for one Helm action, and for becoming healthy. The default is 5m.
                type: string
                maxLength: 32
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')
                  message: write a duration of at least 1s with its unit, such as 90s, 5m or 1h30m
              interval:
                description: How often a source that can change is looked at. The default is 10m.
                type: string
                maxLength: 32
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')
                  message: write a duration of at least 1s with its unit, such as 90s, 5m or 1h30m
              suspend:
                description: Stop fetching, installing and upgrading. Deletion still works.
                type: boolean
              deletionPolicy:
                description: On deletion, Delete (the default) uninstalls the release and Orphan keeps everything.
                type: string
                enum: [Delete, Orphan]
              onFailure:
                description: After a failed upgrade, Retry (the default) tries again and Rollback goes back once.
                type: string
                enum: [Retry, Rollback]
              hideNotes:
                description: Keep the chart's NOTES.txt out of the status.
                type: boolean
              helm:
                description: Options for Helm. They apply from the next action on.
                type: object
                properties:
                  wait:
                    description: Make Helm wait for readiness before its post-install and post-upgrade hooks.
                    type: boolean
                  test:
                    description: Run the chart's tests when a revision is healthy. Ready waits for them.
                    type: boolean
                  disableHooks:
                    description: Skip the chart's hooks.
                    type: boolean
                  historyLimit:
                    description: How many revisions to keep. The default is 5, and 0 keeps all.
                    type: integer
                    minimum: 0
              drift:
                description: What to do when an installed object is deleted or edited.
                type: object
                properties:
                  mode:
                    description: Repair (the default) restores it, and Report only says so.
                    type: string
                    enum: [Repair, Report, Disabled]
                  ignore:
                    description: What to leave alone. An empty kind or name matches all, and no paths the whole object.
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      properties:
                        kind: {type: string, maxLength: 63}
                        name: {type: string, maxLength: 253}
                        paths:
                          type: array
                          maxItems: 64
                          items:
                            type: string
                            maxLength: 512
                            x-kubernetes-validations:
                            - rule: self.startsWith('/')
                              message: write a JSON pointer, such as /spec/replicas
              dependsOn:
                description: Bundles that must be Ready before this one is installed or upgraded, and that outlast it.
                type: array
                maxItems: 256
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, maxLength: 52, pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'}
              readyWhen:
                description: Gates on any objects. Ready is true only while every one is met.
                type: array
                maxItems: 32
                items:
                  type: object
                  required: [apiVersion, kind, expression]
                  properties:
                    apiVersion: &apiVersion
                      type: string
                      maxLength: 320
                      pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z0-9][-a-z0-9]*$
                    kind: {type: string, minLength: 1, maxLength: 63}
                    name:
                      description: One object. Without it, every object that labelSelector matches.
                      type: string
                      maxLength: 253
                    namespace:
                      description: The default is installNamespace, and * means all.
                      type: string
                      maxLength: 63
                      pattern: ^([*]|[a-z0-9][-a-z0-9]*)?$
                    labelSelector:
                      description: As for kubectl -l.
                      type: string
                      maxLength: 1024
                    expression:
                      description: CEL over `object`. It must be true for every match, and there must be one.
                      type: string
                      minLength: 1
                      maxLength: 4096
                    stableFor:
                      description: How long it must have been true without a break. The default is 0s.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                      - rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                        message: write a duration with its unit, such as 30s or 2m
              adopt:
                description: Take over what is already in the cluster. `kubectl bundle migrate` writes this.
                type: object
                x-kubernetes-validations:
                - rule: self.?enabled.orValue(false) || size(self.?replaces.orValue([])) == 0
                  message: set adopt.enabled to true, or remove adopt.replaces
                properties:
                  enabled:
                    description: Take over objects of the same name in place, and a Helm release of this name.
                    type: boolean
                  replaces:
                    description: Old objects under other names. They are deleted once the bundle is healthy.
                    type: array
                    maxItems: 256
                    items:
                      type: object
                      required: [apiVersion, kind, name]
                      x-kubernetes-validations:
                      - rule: self.kind != 'DaemonSet' || self.?by.orValue('') != ''
                        message: set `by` to the name of the chart's DaemonSet that takes over the nodes
                      properties:
                        apiVersion: *apiVersion
                        kind: {type: string, minLength: 1, maxLength: 63}
                        namespace:
                          description: The default is installNamespace.
                          type: string
                          maxLength: 63
                        name: {type: string, minLength: 1, maxLength: 253}
                        by:
                          description: The name of its successor in the chart.
                          type: string
                          maxLength: 253
          status:
            description: What the controller did and saw.
            type: object
            properties:
              observedGeneration: {type: integer, format: int64}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type: {type: string, maxLength: 316}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string, maxLength: 1024}
                    message: {type: string, maxLength: 32768}
                    observedGeneration: {type: integer, format: int64}
                    lastTransitionTime: {type: string, format: date-time}
              resolvedSource:
                description: spec.source as it was last fetched, with the digest of its files.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              release:
                description: The deployed revision.
                type: object
                properties:
                  chart: {type: string}
                  chartVersion: {type: string}
                  appVersion: {type: string}
                  revision: {type: integer}
                  helmVersion: {type: string}
              lastHealthyRevision:
                description: The latest revision that was seen healthy. A rollback goes there.
                type: integer
              adoption:
                description: What was there before, and how far its takeover has come.
                type: object
                properties:
                  phase: {type: string, enum: [Adopting, Replacing, Complete]}
                  release: {type: string, enum: [New, MadeByHand, Ours]}
                  adopted: &entries
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion: {type: string}
                        kind: {type: string}
                        namespace: {type: string}
                        name: {type: string}
                        uid: {type: string}
                        marked: {type: boolean}
                        step: {type: string, enum: [Waiting, HandingOver, Switching, Retired, Absent, Kept]}
                        successor: {type: string}
                  replaced: *entries
              leftovers:
                description: The kinds of which a failed revision may have left objects, and those kept for their data.
                type: object
                properties:
                  kinds: {type: array, items: {type: string}}
                  kept: {type: array, items: {type: string}}
              removing:
                description: The kinds whose objects a deletion waits for.
                type: array
                items: {type: string}
              lastRetry:
                description: The last value of the annotation core.rukpak.io/retry that was acted on.
                type: string
              rollback:
                description: The spec that failed and was rolled back. It is not tried again by itself.
                type: object
                properties:
                  digest: {type: string}
                  generation: {type: integer, format: int64}
                  failedRevision: {type: integer}
                  toRevision: {type: integer}
                  cause: {type: string}
              history:
                description: The last ten actions, newest first.
                type: array
                items:
                  type: object
                  properties:
                    time: {type: string, format: date-time}
                    action: {type: string}
                    result: {type: string, enum: [Succeeded, Failed]}
                    revision: {type: integer}
                    chart: {type: string}
                    chartVersion: {type: string}
                    appVersion: {type: string}
                    helmVersion: {type: string}
                    message: {type: string}
