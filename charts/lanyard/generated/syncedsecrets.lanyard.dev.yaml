# Do not edit. Written by: LANYARD_BLESS=1 cargo test --workspace --bins
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/managed-by: lanyard
  name: syncedsecrets.lanyard.dev
spec:
  group: lanyard.dev
  names:
    categories:
    - lanyard
    kind: SyncedSecret
    plural: syncedsecrets
    singular: syncedsecret
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.lastChangeTime
      name: Changed
      type: date
    - jsonPath: .status.clusters.selected
      name: Clusters
      type: integer
    - jsonPath: .status.clusters.current
      name: Current
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Secret that follows a secret store, on the hub and on other clusters.
        properties:
          spec:
            description: A Secret that follows a secret store, on the hub and on other clusters.
            properties:
              clusters:
                description: The other clusters that get a copy.
                nullable: true
                properties:
                  namespace:
                    description: |-
                      The inventory namespace. It needs a ClusterGrant, or a ReferenceGrant from SyncedSecret to
                      ClusterProfile.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: use lower-case letters, digits and '-', with a letter or digit at each end
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  selector:
                    description: >-
                      Chooses among the ClusterProfiles that a grant covers. The default is all of
                      them.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; list them, or use Exists or DoesNotExist
                            rule: has(self.values) || (self.operator != 'In' && self.operator != 'NotIn')
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                required:
                - namespace
                type: object
              from:
                description: The items whose keys make up the Secret.
                items:
                  description: |-
                    Where some of the Secret's keys come from. It has exactly one of `path`, `folder`, `issue`,
                    `secretRef` and `generate`.
                  properties:
                    extract:
                      description: |-
                        Whether a cloud's value is a JSON object, whose members become the keys. The default is false:
                        the whole value is then the key `value`.
                      nullable: true
                      type: boolean
                    folder:
                      description: |-
                        A folder in the store, written like `path`. Every item below it is read. Each key is named
                        ITEM_KEY, where ITEM is the item's path in the folder with `_` for `/`.
                      maxLength: 2048
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: "write it as apps/db: not empty, with no '/' at either end, and with no '//'"
                        rule: "!self.matches('^$|^/|/$|//')"
                      - message: write it from the top of the source, with no '.' or '..' segment
                        rule: "!self.matches('(^|/)[.][.]?(/|$)') || self.matches('^vaults/[^/]+/items/[^/]+$')"
                      - message: >-
                          between double braces write cluster.name, cluster.labels.region or
                          cluster.labels["example.com/zone"]
                        rule: >-
                          self.matches(r'^([^{]|[{][^{]|[{][{]\s*cluster[.](name|labels([.]\w+|\["[^"]+"\]|\[\x27[^\x27]+\x27\]))\s*[}][}])*[{]?$')
                    generate:
                      description: A random value, which is made once and kept in a Secret on the hub.
                      nullable: true
                      properties:
                        key:
                          description: Its key in the Secret.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              use at most 253 letters, digits, '-', '_' and '.' for a key, but not '.' alone
                              or '..' at the start
                            rule: self.matches('^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$')
                        length:
                          description: >-
                            How many characters it has. The default is 32. A value that exists keeps its
                            length.
                          format: uint32
                          maximum: 1024.0
                          minimum: 8.0
                          nullable: true
                          type: integer
                        rotateEvery:
                          description: "How often it is replaced: from `1s` to `10y`, such as `720h`. The default is never."
                          maxLength: 128
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: use a duration from 1s to 10y, such as 720h
                            rule: >-
                              self.matches(r'^(0|\s*([0-9][0-9\s]*([.][0-9\s]+)?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?|M|months?|y|yrs?|years?|ms|msec|millis|[nuµ]s|[nu]sec|nanos)\s*)+)$') && double('0' + self.find(r'[0-9][0-9.]*\s*(s|secs?|seconds?)([^a-zA-Z]|$)').find('[0-9.]+')) * 1.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(m|mins?|minutes?)([^a-zA-Z]|$)').find('[0-9.]+')) * 60.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(h|hrs?|hours?)([^a-zA-Z]|$)').find('[0-9.]+')) * 3600.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(d|days?)([^a-zA-Z]|$)').find('[0-9.]+')) * 86400.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(w|wks?|weeks?)([^a-zA-Z]|$)').find('[0-9.]+')) * 604800.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(M|months?)([^a-zA-Z]|$)').find('[0-9.]+')) * 2630016.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(y|yrs?|years?)([^a-zA-Z]|$)').find('[0-9.]+')) * 31557600.0 <= 315576000.0 && !self.matches(r'^\s*((0+\s*[a-zA-Z]*\s*)+|0+[.][0-9]+\s*s[a-z]*|[0-9]{1,3}\s*(ms|msec|millis)|[0-9]{1,6}\s*([nuµ]s|[nu]sec|nanos))\s*$')
                      required:
                      - key
                      type: object
                    issue:
                      description: |-
                        A credential that Vault issues for this SyncedSecret alone, such as a database user or a
                        certificate. All copies share it. It is renewed, replaced before it ends, and revoked when the
                        SyncedSecret is deleted.
                      nullable: true
                      properties:
                        parameters:
                          additionalProperties:
                            maxLength: 4096
                            type: string
                          description: |-
                            For a certificate: what Vault is asked for, such as `common_name`, `alt_names` and `ttl`. A
                            change has a new one issued.
                          maxProperties: 32
                          type: object
                        path:
                          description: |-
                            One of the source's `issuePaths`. `MOUNT/creds/ROLE` gives the keys of a leased credential,
                            `MOUNT/static-creds/ROLE` gives `username` and `password`, and `MOUNT/issue/ROLE` gives
                            `tls.crt`, `tls.key` and `ca.crt`.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: "write it as database/creds/app: with no '/' at either end, and no empty, '.' or '..' segment"
                            rule: "!self.matches('^$|(^|/)[.]{0,2}(/|$)')"
                          - message: all clusters share one issued credential; remove the double braces
                            rule: "!self.contains('{{')"
                      required:
                      - path
                      type: object
                    keys:
                      additionalProperties:
                        maxLength: 253
                        pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      description: |-
                        The keys to take from `path`, `issue` or `secretRef`, as they are spelled there, each with its
                        name in the Secret. The default is all, under their own names.
                      type: object
                    optional:
                      description: |-
                        Whether this entry is skipped while it has never been found. Once it has been delivered, it
                        is needed like any other.
                      nullable: true
                      type: boolean
                    path:
                      description: |-
                        An item's path in the store. For 1Password that is `vaults/<vault>/items/<item>`. It does not
                        start with `/`. With `{{ cluster.name }}` or `{{ cluster.labels.KEY }}` in it, each cluster
                        gets its own item.
                      maxLength: 2048
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: "write it as apps/db: not empty, with no '/' at either end, and with no '//'"
                        rule: "!self.matches('^$|^/|/$|//')"
                      - message: write it from the top of the source, with no '.' or '..' segment
                        rule: "!self.matches('(^|/)[.][.]?(/|$)') || self.matches('^vaults/[^/]+/items/[^/]+$')"
                      - message: >-
                          between double braces write cluster.name, cluster.labels.region or
                          cluster.labels["example.com/zone"]
                        rule: >-
                          self.matches(r'^([^{]|[{][^{]|[{][{]\s*cluster[.](name|labels([.]\w+|\["[^"]+"\]|\[\x27[^\x27]+\x27\]))\s*[}][}])*[{]?$')
                    secretRef:
                      description: |-
                        A Secret on the hub. Whoever writes this spec needs the permission to get it. At most 16
                        entries have one.
                      nullable: true
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              use lower-case letters, digits, '-' and '.', with a letter or digit at each end
                              and beside each '.'
                            rule: >-
                              self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                        namespace:
                          description: |-
                            Its namespace, if another than the SyncedSecret's. That needs a ReferenceGrant there, which
                            names the Secret and lacks the annotation `lanyard.dev/allow`.
                          maxLength: 63
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: use lower-case letters, digits and '-', with a letter or digit at each end
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      required:
                      - name
                      type: object
                    sourceRef:
                      description: The SecretSource that reads `path` or `folder`, or that issues.
                      nullable: true
                      properties:
                        name:
                          description: The name of the SecretSource.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              use lower-case letters, digits, '-' and '.', with a letter or digit at each end
                              and beside each '.'
                            rule: >-
                              self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                        namespace:
                          description: >-
                            Its namespace, if another than the SyncedSecret's. That needs a ReferenceGrant
                            there.
                          maxLength: 63
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: use lower-case letters, digits and '-', with a letter or digit at each end
                            rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$')
                      required:
                      - name
                      type: object
                    version:
                      description: |-
                        The number of the version of `path` to read, from a KV version 2 engine, Parameter Store or
                        Google Secret Manager. The default is the latest.
                      format: int64
                      minimum: 1.0
                      nullable: true
                      type: integer
                    versionId:
                      description: |-
                        The version of `path` to read from a cloud, by its ID, stage, label or alias, such as
                        `AWSPREVIOUS`. The default is the latest.
                      maxLength: 256
                      minLength: 1
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of path, folder, issue, secretRef and generate
                    rule: "(has(self.path) ? 1 : 0) + (has(self.folder) ? 1 : 0) + (has(self.issue) ? 1 : 0) + (has(self.secretRef) ? 1 : 0) + (has(self.generate) ? 1 : 0) == 1"
                  - message: path and folder are read from a SecretSource; name it in sourceRef
                    rule: has(self.sourceRef) || !(has(self.path) || has(self.folder))
                  - message: issue needs a SecretSource; name it in sourceRef
                    rule: has(self.sourceRef) || !has(self.issue)
                  - message: sourceRef goes only with path, folder or issue; remove it
                    rule: "!has(self.sourceRef) || !(has(self.secretRef) || has(self.generate))"
                  - message: version goes only with path; remove it
                    rule: "!has(self.version) || has(self.path)"
                  - message: versionId goes only with path; remove it
                    rule: "!has(self.versionId) || has(self.path)"
                  - message: version and versionId both name a version; keep one
                    rule: "!has(self.version) || !has(self.versionId)"
                  - message: extract goes only with path or folder; remove it
                    rule: "!has(self.extract) || has(self.path) || has(self.folder)"
                  - message: keys goes only with path, issue or secretRef; remove it
                    rule: "!has(self.keys) || has(self.path) || has(self.issue) || has(self.secretRef)"
                  - message: a generated value is never missing; remove optional
                    rule: "!has(self.optional) || !has(self.generate)"
                  - message: an issued credential is never skipped; remove optional
                    rule: "!has(self.optional) || !has(self.issue)"
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: use at most 16 secretRef entries
                  rule: self.filter(it, has(it.secretRef)).size() <= 16
                - message: two entries generate the same key; give each a key of its own
                  rule: >-
                    self.all(a, !has(a.generate) || self.exists_one(b, has(b.generate) &&
                    b.generate.key == a.generate.key))
              namespaces:
                description: |-
                  The namespaces that get a copy on each cluster. The default is the SyncedSecret's own. On the
                  hub, its own namespace gets the Secret in any case, unless `target.local` is false.
                nullable: true
                properties:
                  names:
                    description: |-
                      Namespaces by name. Each needs a ReferenceGrant from SyncedSecret to Secret in that namespace
                      on the hub, with no name or with the annotation `lanyard.dev/allow: write`, and is reached
                      only on the clusters that it is granted too. A SyncedSecret in one of the operator's
                      `--platform-namespaces` needs neither.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: use lower-case letters, digits and '-', with a letter or digit at each end
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    maxItems: 256
                    type: array
                  selector:
                    anyOf:
                    - maxProperties: 1
                      required:
                      - matchLabels
                    - maxProperties: 1
                      required:
                      - matchExpressions
                    - maxProperties: 2
                      required:
                      - matchExpressions
                      - matchLabels
                    - maxProperties: 0
                    description: |-
                      Matches each cluster's own namespaces, new ones too, but never `kube-*`, Lanyard's or a peer's.
                      Only for a SyncedSecret in one of the operator's `--platform-namespaces`.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; list them, or use Exists or DoesNotExist
                            rule: has(self.values) || (self.operator != 'In' && self.operator != 'NotIn')
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - message: set names or selector, or remove namespaces to use the SyncedSecret's own
                  rule: (has(self.names) && size(self.names) > 0) || has(self.selector)
              rollout:
                description: Sends each change of data to one wave of clusters at a time.
                nullable: true
                properties:
                  timeout:
                    description: |-
                      How long a wave may stay unhealthy before the rollout halts: from `1s` to `24h`. The default
                      is `10m`.
                    maxLength: 128
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration from 1s to 24h, such as 10m
                      rule: >-
                        self.matches(r'^(0|\s*([0-9][0-9\s]*([.][0-9\s]+)?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?|M|months?|y|yrs?|years?|ms|msec|millis|[nuµ]s|[nu]sec|nanos)\s*)+)$') && double('0' + self.find(r'[0-9][0-9.]*\s*(s|secs?|seconds?)([^a-zA-Z]|$)').find('[0-9.]+')) * 1.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(m|mins?|minutes?)([^a-zA-Z]|$)').find('[0-9.]+')) * 60.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(h|hrs?|hours?)([^a-zA-Z]|$)').find('[0-9.]+')) * 3600.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(d|days?)([^a-zA-Z]|$)').find('[0-9.]+')) * 86400.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(w|wks?|weeks?)([^a-zA-Z]|$)').find('[0-9.]+')) * 604800.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(M|months?)([^a-zA-Z]|$)').find('[0-9.]+')) * 2630016.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(y|yrs?|years?)([^a-zA-Z]|$)').find('[0-9.]+')) * 31557600.0 <= 86400.0 && !self.matches(r'^\s*((0+\s*[a-zA-Z]*\s*)+|0+[.][0-9]+\s*s[a-z]*|[0-9]{1,3}\s*(ms|msec|millis)|[0-9]{1,6}\s*([nuµ]s|[nu]sec|nanos))\s*$')
                  waves:
                    description: >-
                      A cluster is in the first wave that matches it. The hub, and clusters that
                      match none, go last.
                    items:
                      description: Clusters that get a change together.
                      properties:
                        approval:
                          description: Whether this wave starts only after `lanyard rollout approve`.
                          nullable: true
                          type: boolean
                        pause:
                          description: |-
                            How long this wave must stay healthy before the next one starts: from `0s`, the default, to
                            `720h`.
                          maxLength: 128
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: use a duration from 0s to 720h, such as 1h
                            rule: >-
                              self.matches(r'^(0|\s*([0-9][0-9\s]*([.][0-9\s]+)?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?|M|months?|y|yrs?|years?|ms|msec|millis|[nuµ]s|[nu]sec|nanos)\s*)+)$') && double('0' + self.find(r'[0-9][0-9.]*\s*(s|secs?|seconds?)([^a-zA-Z]|$)').find('[0-9.]+')) * 1.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(m|mins?|minutes?)([^a-zA-Z]|$)').find('[0-9.]+')) * 60.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(h|hrs?|hours?)([^a-zA-Z]|$)').find('[0-9.]+')) * 3600.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(d|days?)([^a-zA-Z]|$)').find('[0-9.]+')) * 86400.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(w|wks?|weeks?)([^a-zA-Z]|$)').find('[0-9.]+')) * 604800.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(M|months?)([^a-zA-Z]|$)').find('[0-9.]+')) * 2630016.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(y|yrs?|years?)([^a-zA-Z]|$)').find('[0-9.]+')) * 31557600.0 <= 2592000.0
                        selector:
                          anyOf:
                          - maxProperties: 1
                            required:
                            - matchLabels
                          - maxProperties: 1
                            required:
                            - matchExpressions
                          - maxProperties: 2
                            required:
                            - matchExpressions
                            - matchLabels
                          - maxProperties: 0
                          description: Chooses among the selected clusters, by the labels of their ClusterProfiles.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; list them, or use Exists or DoesNotExist
                                  rule: has(self.values) || (self.operator != 'In' && self.operator != 'NotIn')
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - selector
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                required:
                - waves
                type: object
              suspend:
                description: While this is true, no Secret is written, repaired or removed.
                nullable: true
                type: boolean
              target:
                description: The Secret to make.
                nullable: true
                properties:
                  adopt:
                    description: |-
                      Whether to take over a Secret of this name that Lanyard did not make. Whoever writes this spec
                      needs the permission to get, update and delete that Secret, and another cluster must have been
                      added with `--allow-adoption`.
                    nullable: true
                    type: boolean
                  allowEmpty:
                    description: |-
                      Whether an item that had keys may become empty. The default is false: the data then stays
                      as it is, and `Ready` says `InvalidData`.
                    nullable: true
                    type: boolean
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to put on the Secret.
                    type: object
                  deletionPolicy:
                    description: What happens to a Secret that is no longer asked for.
                    enum:
                    - Delete
                    - Retain
                    nullable: true
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to put on the Secret.
                    type: object
                  local:
                    description: >-
                      Whether the hub gets the Secret too. The default is true, unless each cluster
                      has its own value.
                    nullable: true
                    type: boolean
                  name:
                    description: Its name. The default is the SyncedSecret's.
                    maxLength: 253
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        use lower-case letters, digits, '-' and '.', with a letter or digit at each end
                        and beside each '.'
                      rule: >-
                        self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  registries:
                    description: Makes an image pull Secret with a login for each of these.
                    items:
                      description: A login to an image registry.
                      properties:
                        passwordKey:
                          description: The key of `from` that holds the password. The default is `password`.
                          nullable: true
                          type: string
                        server:
                          description: The registry, as image names spell it.
                          minLength: 1
                          type: string
                        usernameKey:
                          description: The key of `from` that holds the user's name. The default is `username`.
                          nullable: true
                          type: string
                      required:
                      - server
                      type: object
                    type: array
                  removalDelay:
                    description: |-
                      How long a Secret stays after its cluster is deselected, `name` changes or `local` becomes
                      false: from `0s` to `720h`. The default is the operator's `--removal-delay`, 1h unless set.
                    maxLength: 128
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration from 0s to 720h, such as 1h
                      rule: >-
                        self.matches(r'^(0|\s*([0-9][0-9\s]*([.][0-9\s]+)?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?|M|months?|y|yrs?|years?|ms|msec|millis|[nuµ]s|[nu]sec|nanos)\s*)+)$') && double('0' + self.find(r'[0-9][0-9.]*\s*(s|secs?|seconds?)([^a-zA-Z]|$)').find('[0-9.]+')) * 1.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(m|mins?|minutes?)([^a-zA-Z]|$)').find('[0-9.]+')) * 60.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(h|hrs?|hours?)([^a-zA-Z]|$)').find('[0-9.]+')) * 3600.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(d|days?)([^a-zA-Z]|$)').find('[0-9.]+')) * 86400.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(w|wks?|weeks?)([^a-zA-Z]|$)').find('[0-9.]+')) * 604800.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(M|months?)([^a-zA-Z]|$)').find('[0-9.]+')) * 2630016.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(y|yrs?|years?)([^a-zA-Z]|$)').find('[0-9.]+')) * 31557600.0 <= 2592000.0
                  template:
                    additionalProperties:
                      type: string
                    description: More keys, each made by a Jinja template from the keys of `from`.
                    maxProperties: 10000
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        use at most 253 letters, digits, '-', '_' and '.' for a key, but not '.' alone
                        or '..' at the start
                      rule: >-
                        self.all(it, size(it) <= 253 &&
                        it.matches('^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'))
                  templateOnly:
                    description: |-
                      Whether the Secret gets only the keys of `template` and `registries`, and not those of
                      `from`. The default is true with `registries`, and false otherwise.
                    nullable: true
                    type: boolean
                  type:
                    description: Its type. The default is `Opaque`; types that mint credentials are refused.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: a Secret of this type mints credentials; choose another type
                      rule: >-
                        self != 'kubernetes.io/service-account-token' && self !=
                        'bootstrap.kubernetes.io/token'
                    - message: Lanyard's own types are reserved; choose another type
                      rule: "!self.startsWith('lanyard.dev/')"
                type: object
            required:
            - from
            type: object
            x-kubernetes-validations:
            - message: rollout needs clusters; set clusters, or remove rollout
              rule: "!has(self.rollout) || has(self.clusters)"
            - message: >-
                target.local is false and there are no clusters; set clusters, or remove
                target.local
              rule: "!(has(self.target) && has(self.target.local) && !self.target.local) || has(self.clusters)"
            - message: a path with a cluster's name or label in it needs clusters; set clusters
              rule: >-
                has(self.clusters) || !self.from.exists(it, (has(it.path) &&
                it.path.contains('{{')) || (has(it.folder) && it.folder.contains('{{')))
            - message: >-
                the hub has no value for a path with a cluster's name or label in it; remove
                target.local
              rule: "!(has(self.target) && has(self.target.local) && self.target.local) || !self.from.exists(it, (has(it.path) && it.path.contains('{{')) || (has(it.folder) && it.folder.contains('{{')))"
          status:
            description: How far the Secret has come.
            nullable: true
            properties:
              clusters:
                description: The copies on other clusters, and in other namespaces.
                nullable: true
                properties:
                  copies:
                    description: How many copies `namespaces` selects, on all clusters and the hub together.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  current:
                    description: >-
                      How many of those are known to hold the current data, in every selected
                      namespace.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  failing:
                    description: The first clusters that fail, by name.
                    items:
                      description: A cluster that does not hold the current data.
                      properties:
                        message:
                          description: The cause and its fix, for people.
                          type: string
                        name:
                          description: The name of its ClusterProfile, or `(hub)` for the hub's other namespaces.
                          type: string
                        reason:
                          description: The cause, as one word for programs.
                          type: string
                      required:
                      - message
                      - name
                      - reason
                      type: object
                    type: array
                  revisions:
                    description: Every selected cluster, grouped by what it holds.
                    items:
                      description: Clusters that are in the same state.
                      properties:
                        clusters:
                          description: The names of their ClusterProfiles, or `(hub)` for the hub's other namespaces.
                          items:
                            type: string
                          type: array
                        revision:
                          description: |-
                            The revision that was last seen there. It is absent if no copy has been seen. Where each
                            cluster has its own value, a current copy keeps the revision that last changed it.
                          format: uint64
                          minimum: 0.0
                          nullable: true
                          type: integer
                        state:
                          description: How they are doing.
                          enum:
                          - Failing
                          - Unreachable
                          - Updating
                          - Held
                          - Current
                          type: string
                        wave:
                          description: Their wave, from 1. It is absent for those that go last, and without `rollout`.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                      required:
                      - clusters
                      - state
                      type: object
                    type: array
                  selected:
                    description: How many clusters are granted and selected.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  stranded:
                    description: |-
                      How many copies are no longer updated and not removed, because their cluster has left the
                      inventory, a grant was withdrawn, or no cluster or no namespace at all is selected.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                required:
                - current
                - selected
                type: object
              conditions:
                description: |-
                  `Ready` is true while the Secret is current on the hub and on every selected cluster, and
                  the workloads that use it have been restarted.
                items:
                  description: One observed aspect of an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause and its fix, for people.
                      nullable: true
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      nullable: true
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deletionPolicy:
                description: What happens to a Secret that is no longer asked for.
                enum:
                - Delete
                - Retain
                nullable: true
                type: string
              failingItem:
                description: |-
                  The index in `from`, starting at 0, of the entry that the problem in `Ready` is about. If
                  several entries fail, it is the first.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              highestRevision:
                description: The highest number that has been used, if an undo has left `revision` below it.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              hubRevision:
                description: The revision of the Secret on the hub, in the SyncedSecret's own namespace.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              issued:
                description: >-
                  The issued credentials in `revision`, and those that later waves hold in their
                  place.
                items:
                  description: A credential that a store has issued. A renewal changes nothing here.
                  properties:
                    entry:
                      description: The index in `from`, starting at 0, of the entry that asks for it.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    expiresAt:
                      description: |-
                        When it stops working at the latest: the limit of its renewals, or while those fail the end of
                        its lease. The end of its Vault token counts too.
                      format: date-time
                      nullable: true
                      type: string
                    issuedAt:
                      description: When it was issued, or for a static role when Vault last changed the password.
                      format: date-time
                      type: string
                    path:
                      description: The entry's `issue.path`.
                      type: string
                    replaceAt:
                      description: >-
                        When its successor is due. It is absent while Vault has named no limit for its
                        renewals.
                      format: date-time
                      nullable: true
                      type: string
                    version:
                      description: Its `version` in `sources`.
                      type: string
                  required:
                  - entry
                  - issuedAt
                  - path
                  - version
                  type: object
                type: array
              lastChangeTime:
                description: When `revision` last changed.
                format: date-time
                nullable: true
                type: string
              lastCommand:
                description: What came of the last `lanyard rollout` command.
                nullable: true
                properties:
                  command:
                    description: The annotation's value.
                    type: string
                  refusal:
                    description: Why nothing was done. It is absent if the command was carried out.
                    nullable: true
                    type: string
                required:
                - command
                type: object
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              observedRefresh:
                description: >-
                  The last value of the annotation `lanyard.dev/refresh` that was carried out
                  everywhere.
                nullable: true
                type: string
              pendingRemoval:
                description: |-
                  The Secrets that are no longer wanted, and when each will be removed. Of those whose
                  namespace was deselected, the first 100 are listed.
                items:
                  description: >-
                    A Secret that is no longer wanted. It is not updated, and stays if it is
                    selected again.
                  properties:
                    cluster:
                      description: |-
                        The name of its cluster's ClusterProfile. The Secret in the SyncedSecret's own namespace on
                        the hub has none, and those in the hub's other namespaces have `(hub)`.
                      nullable: true
                      type: string
                    namespace:
                      description: |-
                        Its namespace, if only that namespace was deselected. Otherwise all the copies of this name
                        on the cluster are meant.
                      nullable: true
                      type: string
                    removeAt:
                      description: >-
                        The earliest time at which it is removed. A renamed Secret also waits for its
                        successor.
                      format: date-time
                      type: string
                    secret:
                      description: The Secret's name.
                      type: string
                  required:
                  - removeAt
                  - secret
                  type: object
                type: array
              previous:
                description: |-
                  The revision that `lanyard rollout undo` returns to: the last earlier one that passed every
                  wave.
                nullable: true
                properties:
                  revision:
                    description: Its number.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  sources:
                    description: The items that it was made from.
                    items:
                      description: An item, as it was last accepted.
                      properties:
                        entry:
                          default: 0
                          description: The index in `from`, starting at 0, of the entry that asks for it.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        keys:
                          description: How many keys it had.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        path:
                          description: |-
                            The item's path, with the cluster's name and labels filled in. For `secretRef` it is
                            NAMESPACE/NAME, and for `generate` the key.
                          type: string
                        source:
                          description: The name of its SecretSource, or else `(secretRef)` or `(generate)`.
                          type: string
                        version:
                          description: |-
                            Its version, if its store has versions. For `secretRef` it is a resource version with that data,
                            and for `generate` it starts with a count of the values that have been made. It is
                            `(missing)` for an optional entry that is skipped.
                          nullable: true
                          type: string
                        written:
                          description: >-
                            When that version was written, if the store says. Vault uses a number again
                            after a purge.
                          nullable: true
                          type: string
                      required:
                      - keys
                      - path
                      - source
                      type: object
                    type: array
                  specDigest:
                    description: A digest of the parts of the spec that it was made with.
                    nullable: true
                    type: string
                required:
                - revision
                type: object
              revision:
                description: >-
                  The revision that the Secret should have everywhere. Each change of data gets
                  the next number.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              rollout:
                description: Set until `revision` has passed every wave.
                nullable: true
                properties:
                  approvedWave:
                    description: The last wave that was approved for this revision.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  haltCause:
                    description: Why it has halted.
                    nullable: true
                    type: string
                  healthySince:
                    description: Since when every wave that has started has been healthy.
                    format: date-time
                    nullable: true
                    type: string
                  phase:
                    description: What the rollout waits for.
                    enum:
                    - Progressing
                    - Pausing
                    - AwaitingApproval
                    - Blocked
                    - Halted
                    type: string
                  relapses:
                    description: >-
                      How often they have turned unhealthy again since `wave` started. The third time
                      halts.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  unhealthySince:
                    description: Since when one of them has been unhealthy.
                    format: date-time
                    nullable: true
                    type: string
                  wave:
                    description: The last wave that has started, from 1. It is 0 before the first.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  waveUnchanged:
                    description: Whether the revision changed nothing in `wave`, whose pause is then skipped.
                    type: boolean
                  wavesDigest:
                    description: A digest of `spec.rollout.waves`. If they change, the rollout starts again.
                    type: string
                required:
                - phase
                - wave
                - wavesDigest
                type: object
              sources:
                description: The items that `revision` is made from.
                items:
                  description: An item, as it was last accepted.
                  properties:
                    entry:
                      default: 0
                      description: The index in `from`, starting at 0, of the entry that asks for it.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    keys:
                      description: How many keys it had.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    path:
                      description: |-
                        The item's path, with the cluster's name and labels filled in. For `secretRef` it is
                        NAMESPACE/NAME, and for `generate` the key.
                      type: string
                    source:
                      description: The name of its SecretSource, or else `(secretRef)` or `(generate)`.
                      type: string
                    version:
                      description: |-
                        Its version, if its store has versions. For `secretRef` it is a resource version with that data,
                        and for `generate` it starts with a count of the values that have been made. It is
                        `(missing)` for an optional entry that is skipped.
                      nullable: true
                      type: string
                    written:
                      description: >-
                        When that version was written, if the store says. Vault uses a number again
                        after a purge.
                      nullable: true
                      type: string
                  required:
                  - keys
                  - path
                  - source
                  type: object
                type: array
              specDigest:
                description: A digest of the parts of the spec that `revision` is made with.
                nullable: true
                type: string
              undoneRevision:
                description: |-
                  The revision that was undone. While this is set, the versions in `sources` are read, and not
                  the latest. `lanyard rollout resume` ends that.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: SyncedSecret
        type: object
    served: true
    storage: true
    subresources:
      status: {}
