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
                description: The other clusters that get a copy, in the namespace of the same name.
                nullable: true
                properties:
                  namespace:
                    description: >-
                      The inventory namespace. It needs a ReferenceGrant from SyncedSecret to
                      ClusterProfile.
                    type: string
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
                  description: One item of a store.
                  properties:
                    keys:
                      additionalProperties:
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      description: |-
                        The keys to take, as the store spells them, each with its name in the Secret. The default is
                        all, under their own names.
                      type: object
                    path:
                      description: |-
                        Its path in the store. For 1Password that is `vaults/<vault>/items/<item>`. It does not
                        start with `/`.
                      pattern: ^[^/]
                      type: string
                    sourceRef:
                      description: The SecretSource that reads it.
                      properties:
                        name:
                          description: The name of the SecretSource.
                          type: string
                        namespace:
                          description: >-
                            Its namespace, if another than the SyncedSecret's. That needs a ReferenceGrant
                            there.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    version:
                      description: The version to read, from a KV version 2 engine. The default is the latest.
                      format: int64
                      minimum: 1.0
                      nullable: true
                      type: integer
                  required:
                  - path
                  - sourceRef
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              target:
                description: The Secret to make.
                nullable: true
                properties:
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
                    description: Whether the hub gets the Secret too. The default is true.
                    nullable: true
                    type: boolean
                  name:
                    description: Its name. The default is the SyncedSecret's.
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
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
                    nullable: true
                    type: string
                  template:
                    additionalProperties:
                      type: string
                    description: More keys, each made by a Jinja template from the keys of `from`.
                    type: object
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
                type: object
            required:
            - from
            type: object
          status:
            description: How far the Secret has come.
            nullable: true
            properties:
              clusters:
                description: The copies on other clusters.
                nullable: true
                properties:
                  current:
                    description: How many of those are known to hold the current data.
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
                          description: The name of its ClusterProfile.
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
                  selected:
                    description: How many clusters are granted and selected.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  stranded:
                    description: |-
                      How many copies are no longer updated and not removed, because their cluster has left the
                      inventory, its grant was withdrawn, or no cluster at all is selected.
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
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              pendingRemoval:
                description: The Secrets that are no longer wanted, and when each will be removed.
                items:
                  description: >-
                    A Secret that is no longer wanted. It is not updated, and stays if it is
                    selected again.
                  properties:
                    cluster:
                      description: The name of its cluster's ClusterProfile. The hub has none.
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
              sources:
                description: The items of `from`, as they were last accepted.
                items:
                  description: An item, as it was last accepted.
                  properties:
                    keys:
                      description: How many keys it had.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    path:
                      description: The item's path, as the spec has it.
                      type: string
                    source:
                      description: The name of its SecretSource.
                      type: string
                  required:
                  - keys
                  - path
                  - source
                  type: object
                type: array
            type: object
        required:
        - spec
        title: SyncedSecret
        type: object
    served: true
    storage: true
    subresources:
      status: {}
