apiextensions.k8s.io/customresourcedefinitions/clusterprofiles.multicluster.x-k8s.io:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:kind":{},"f:listKind":{},"f:plural":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:22Z"}
    name: clusterprofiles.multicluster.x-k8s.io
    uid: 291b3fce-79ac-48a9-a470-bdbc549cfde1
  spec:
    conversion:
      strategy: None
    group: multicluster.x-k8s.io
    names:
      kind: ClusterProfile
      listKind: ClusterProfileList
      plural: clusterprofiles
      singular: clusterprofile
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: One cluster of an inventory, and how to reach it.
        properties:
          spec:
            description: One cluster of an inventory.
            properties:
              clusterManager:
                description: Who keeps this profile current.
                properties:
                  name:
                    description: Its name.
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: a profile's manager cannot change
                  rule: self == oldSelf
              displayName:
                description: A name for people.
                nullable: true
                type: string
            required:
            - clusterManager
            type: object
          status:
            description: What a cluster's manager knows about it.
            nullable: true
            properties:
              accessProviders:
                description: The ways to reach the cluster.
                items:
                  description: One way to reach a cluster.
                  properties:
                    cluster:
                      description: Where the cluster is.
                      nullable: true
                      properties:
                        certificate-authority:
                          description: A path on some other machine. Lanyard never opens it.
                          nullable: true
                          type: string
                        certificate-authority-data:
                          description: The certificates that vouch for the server, in PEM.
                          format: byte
                          nullable: true
                          type: string
                        disable-compression:
                          description: Asks consumers not to request compressed replies.
                          nullable: true
                          type: boolean
                        extensions:
                          description: Settings for the credential provider.
                          items:
                            description: A named payload whose shape its reader decides.
                            properties:
                              extension:
                                description: The payload.
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: Who the payload is for.
                                type: string
                            required:
                            - extension
                            - name
                            type: object
                          type: array
                        insecure-skip-tls-verify:
                          description: >-
                            Asks consumers not to check the server's certificate. Lanyard refuses such a
                            profile.
                          nullable: true
                          type: boolean
                        proxy-url:
                          description: The proxy through which the server is reached.
                          nullable: true
                          type: string
                        server:
                          description: The server's URL.
                          type: string
                        tls-server-name:
                          description: The name to expect in the server's certificate.
                          nullable: true
                          type: string
                      required:
                      - server
                      type: object
                    name:
                      description: The credential provider that a consumer must have, such as `secretreader`.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditions:
                description: The cluster's health.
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
              credentialProviders:
                description: The older name of `accessProviders`, which wins where both have an entry.
                items:
                  description: One way to reach a cluster.
                  properties:
                    cluster:
                      description: Where the cluster is.
                      nullable: true
                      properties:
                        certificate-authority:
                          description: A path on some other machine. Lanyard never opens it.
                          nullable: true
                          type: string
                        certificate-authority-data:
                          description: The certificates that vouch for the server, in PEM.
                          format: byte
                          nullable: true
                          type: string
                        disable-compression:
                          description: Asks consumers not to request compressed replies.
                          nullable: true
                          type: boolean
                        extensions:
                          description: Settings for the credential provider.
                          items:
                            description: A named payload whose shape its reader decides.
                            properties:
                              extension:
                                description: The payload.
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: Who the payload is for.
                                type: string
                            required:
                            - extension
                            - name
                            type: object
                          type: array
                        insecure-skip-tls-verify:
                          description: >-
                            Asks consumers not to check the server's certificate. Lanyard refuses such a
                            profile.
                          nullable: true
                          type: boolean
                        proxy-url:
                          description: The proxy through which the server is reached.
                          nullable: true
                          type: string
                        server:
                          description: The server's URL.
                          type: string
                        tls-server-name:
                          description: The name to expect in the server's certificate.
                          nullable: true
                          type: string
                      required:
                      - server
                      type: object
                    name:
                      description: The credential provider that a consumer must have, such as `secretreader`.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              properties:
                description: Further facts about the cluster.
                items:
                  description: A named fact about a cluster.
                  properties:
                    lastObservedTime:
                      description: When it was last seen to hold.
                      format: date-time
                      nullable: true
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    value:
                      description: Its value.
                      maxLength: 1024
                      minLength: 1
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              version:
                description: The cluster's versions.
                nullable: true
                properties:
                  kubernetes:
                    description: The version of Kubernetes.
                    nullable: true
                    type: string
                type: object
            type: object
        required:
        - spec
        title: ClusterProfile
        type: object
    version: v1alpha1
    versions: |
      {"name":"v1alpha1","served":true,"storage":true}
      {"name":"v1alpha2","served":true,"storage":false}
  status:
    acceptedNames:
      kind: ClusterProfile
      listKind: ClusterProfileList
      plural: clusterprofiles
      singular: clusterprofile
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1alpha1
apiextensions.k8s.io/customresourcedefinitions/deliveryrecords.lanyard.dev:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:21Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:kind":{},"f:listKind":{},"f:plural":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:21Z"}
    name: deliveryrecords.lanyard.dev
    uid: d10749f6-b7f9-4b0a-bc2c-612b5e7ca8f7
  spec:
    conversion:
      strategy: None
    group: lanyard.dev
    names:
      kind: DeliveryRecord
      listKind: DeliveryRecordList
      plural: deliveryrecords
      singular: deliveryrecord
    preserveUnknownFields: false
    scope: Namespaced
    validation:
      openAPIV3Schema:
        description: >-
          Where the copies of one SyncedSecret were sent. The operator writes it in its
          own namespace before each delivery, and removes no copy that it does not list.
        properties:
          spec:
            description: Where the copies of one SyncedSecret were sent.
            properties:
              copies:
                description: The copies.
                items:
                  description: A Secret on another cluster.
                  properties:
                    cluster:
                      description: The name of the cluster's ClusterProfile.
                      type: string
                    inventory:
                      description: The namespace of the cluster's ClusterProfile.
                      type: string
                    leaving:
                      description: Whether the copy is waiting to be removed.
                      type: boolean
                    secret:
                      description: The Secret's name.
                      type: string
                  required:
                  - cluster
                  - inventory
                  - secret
                  type: object
                type: array
              deletionPolicy:
                description: Its deletion policy, as last seen.
                enum:
                - Delete
                - Retain
                type: string
              epoch:
                description: |-
                  Rises whenever copies that were due for removal are asked for again. Copies carry it, so
                  that a record restored from a backup cannot remove a later delivery.
                format: uint32
                minimum: 0
                type: integer
              syncedSecret:
                description: The SyncedSecret.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace, which is also that of its copies.
                    type: string
                  uid:
                    description: Its UID, as last seen.
                    type: string
                required:
                - name
                - namespace
                - uid
                type: object
            required:
            - copies
            - deletionPolicy
            - epoch
            - syncedSecret
            type: object
        required:
        - spec
        title: DeliveryRecord
        type: object
    version: v1alpha1
    versions: |
      {"name":"v1alpha1","served":true,"storage":true}
  status:
    acceptedNames:
      kind: DeliveryRecord
      listKind: DeliveryRecordList
      plural: deliveryrecords
      singular: deliveryrecord
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:21Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:21Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1alpha1
apiextensions.k8s.io/customresourcedefinitions/identities.authentication.liqo.io:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:shortNames":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:22Z"}
    name: identities.authentication.liqo.io
    uid: 7f678749-3f56-45b1-969a-cbf2e7ea631e
  spec:
    additionalPrinterColumns:
    - JSONPath: .spec.type
      name: Type
      type: string
    - JSONPath: .status.kubeconfigSecretRef.name
      name: Secret
      type: string
    - JSONPath: .metadata.creationTimestamp
      name: Age
      type: date
    conversion:
      strategy: None
    group: authentication.liqo.io
    names:
      categories:
      - liqo
      kind: Identity
      listKind: IdentityList
      plural: identities
      shortNames:
      - id
      singular: identity
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: >-
          A certificate that a provider issued to this cluster. It yields a kubeconfig
          Secret.
        properties:
          spec:
            default: {}
            description: A certificate that a provider issued to this cluster.
            properties:
              authParams:
                description: The provider's address and CA, and the certificate.
                nullable: true
                properties:
                  apiServer:
                    description: The provider's API server.
                    nullable: true
                    type: string
                  awsConfig:
                    description: An IAM identity, which Lanyard neither issues nor uses.
                    nullable: true
                    properties:
                      awsAccessKeyID:
                        type: string
                      awsClusterName:
                        type: string
                      awsRegion:
                        type: string
                      awsSecretAccessKey:
                        type: string
                      awsUserArn:
                        type: string
                    required:
                    - awsAccessKeyID
                    - awsClusterName
                    - awsRegion
                    - awsSecretAccessKey
                    - awsUserArn
                    type: object
                  ca:
                    description: Its CA in PEM; absent if it is publicly trusted.
                    format: byte
                    nullable: true
                    type: string
                  proxyURL:
                    description: A proxy on the way to the API server.
                    nullable: true
                    type: string
                  signedCRT:
                    description: The client certificate, in PEM.
                    format: byte
                    nullable: true
                    type: string
                type: object
              clusterID:
                description: The provider's cluster ID.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              namespace:
                description: The namespace on the provider in which the certificate has rights.
                nullable: true
                type: string
              type:
                description: What a certificate is for.
                enum:
                - ControlPlane
                - ResourceSlice
                nullable: true
                type: string
            type: object
          status:
            description: What an Identity has yielded.
            nullable: true
            properties:
              kubeconfigSecretRef:
                description: The Secret that holds its kubeconfig.
                nullable: true
                properties:
                  name:
                    default: ""
                    description: Its name.
                    type: string
                type: object
            type: object
        title: Identity
        type: object
    version: v1beta1
    versions: |
      {"name":"v1beta1","served":true,"storage":true}
  status:
    acceptedNames:
      categories:
      - liqo
      kind: Identity
      listKind: IdentityList
      plural: identities
      shortNames:
      - id
      singular: identity
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
apiextensions.k8s.io/customresourcedefinitions/onepassworditems.onepassword.com:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:21Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:kind":{},"f:listKind":{},"f:plural":{},"f:shortNames":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:21Z"}
    name: onepassworditems.onepassword.com
    uid: 13c47256-5d07-451f-97c9-3c5e7fe1da49
  spec:
    additionalPrinterColumns:
    - JSONPath: .metadata.creationTimestamp
      name: Age
      type: date
    - JSONPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - JSONPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    conversion:
      strategy: None
    group: onepassword.com
    names:
      kind: OnePasswordItem
      listKind: OnePasswordItemList
      plural: onepassworditems
      shortNames:
      - opi
      singular: onepassworditem
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: A Secret of the same name that follows one 1Password item.
        properties:
          spec:
            description: The item.
            properties:
              itemPath:
                description: "`vaults/<vault>/items/<item>`, each by name or by ID."
                nullable: true
                type: string
            type: object
          status:
            description: Whether the Secret is current.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true while the Secret holds the item's data."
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
            required:
            - conditions
            type: object
          type:
            description: The Secret's type. The default is `Opaque`.
            type: string
        title: OnePasswordItem
        type: object
    version: v1
    versions: |
      {"name":"v1","served":true,"storage":true}
  status:
    acceptedNames:
      kind: OnePasswordItem
      listKind: OnePasswordItemList
      plural: onepassworditems
      shortNames:
      - opi
      singular: onepassworditem
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:21Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1
apiextensions.k8s.io/customresourcedefinitions/packagevariants.config.porch.kpt.dev:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:kind":{},"f:listKind":{},"f:plural":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:22Z"}
    name: packagevariants.config.porch.kpt.dev
    uid: 2b522ed9-7b8f-45d9-96d6-9ca7896cf7c0
  spec:
    additionalPrinterColumns:
    - JSONPath: .status.downstreamTargets[0].name
      name: Revision
      type: string
    - JSONPath: .status.downstreamTargets[0].lifecycle
      name: Lifecycle
      type: string
    - JSONPath: .status.conditions[?(@.type=="GatesMet")].status
      name: Gates met
      type: string
    - JSONPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - JSONPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - JSONPath: .metadata.creationTimestamp
      name: Age
      type: date
    conversion:
      strategy: None
    group: config.porch.kpt.dev
    names:
      kind: PackageVariant
      listKind: PackageVariantList
      plural: packagevariants
      singular: packagevariant
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: One downstream package that follows a blueprint.
        properties:
          spec:
            description: The blueprint, the package to make of it, and how the two differ.
            properties:
              adoptionPolicy:
                description: "`adoptNone`, the default, or `adoptExisting` to take over a package that has no owner."
                type: string
              annotations:
                additionalProperties:
                  type: string
                description: "`approval.nephio.org/policy`, as `initial` or `always`, publishes drafts that meet their gates."
                type: object
              deletionPolicy:
                description: |-
                  `delete`, the default, removes drafts and proposes the deletion of published revisions.
                  `orphan` leaves Git as it is.
                type: string
              downstream:
                description: The package to make.
                properties:
                  namespace:
                    description: >-
                      Its namespace. Another than this one needs a grant or a delegate, and
                      `writableFrom`.
                    type: string
                  package:
                    description: The package's path in it.
                    type: string
                  repo:
                    description: The Repository.
                    type: string
                type: object
              injectors:
                description: The objects to put in the package's injection points, in order of preference.
                items:
                  description: >-
                    An object for each injection point that has all of the group, version and kind
                    that this sets.
                  properties:
                    group:
                      description: Its API group. The empty string is the core group.
                      nullable: true
                      type: string
                    kind:
                      description: Its kind.
                      nullable: true
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: Its namespace. Another than this one needs a grant or a delegate.
                      type: string
                    version:
                      description: Its version.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              labels:
                additionalProperties:
                  type: string
                description: Kept for Porch, which puts them on its PackageRevisions.
                type: object
              packageContext:
                description: Changes to the package's `package-context.yaml`.
                properties:
                  data:
                    additionalProperties:
                      type: string
                    description: The keys to set.
                    type: object
                  removeKeys:
                    description: The keys to remove.
                    items:
                      type: string
                    type: array
                type: object
              pipeline:
                description: Functions to run before the package's own.
                properties:
                  mutators:
                    description: Those that change the package.
                    items:
                      description: One entry of a Kptfile's pipeline.
                      properties:
                        configMap:
                          additionalProperties:
                            type: string
                          description: Its configuration, in place of `configPath`.
                          type: object
                        configPath:
                          description: The file in the package that configures it.
                          type: string
                        exclude:
                          description: It is not given the objects that match any of these.
                          items:
                            description: Matches the objects that have all that it sets.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations.
                                type: object
                              apiVersion:
                                description: The `apiVersion`.
                                type: string
                              kind:
                                description: The kind.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels.
                                type: object
                              name:
                                description: The name.
                                type: string
                              namespace:
                                description: The namespace.
                                type: string
                            type: object
                          type: array
                        exec:
                          description: A program. Lanyard never runs one that a package names.
                          type: string
                        image:
                          description: >-
                            The function's image. Lanyard runs code of its own, or a mapped program, in its
                            place.
                          type: string
                        name:
                          description: A name for the entry.
                          type: string
                        selectors:
                          description: It is given the objects that match any of these. The default is all.
                          items:
                            description: Matches the objects that have all that it sets.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations.
                                type: object
                              apiVersion:
                                description: The `apiVersion`.
                                type: string
                              kind:
                                description: The kind.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels.
                                type: object
                              name:
                                description: The name.
                                type: string
                              namespace:
                                description: The namespace.
                                type: string
                            type: object
                          type: array
                        tag:
                          description: The image's tag.
                          type: string
                      type: object
                    type: array
                  validators:
                    description: Those that check it.
                    items:
                      description: One entry of a Kptfile's pipeline.
                      properties:
                        configMap:
                          additionalProperties:
                            type: string
                          description: Its configuration, in place of `configPath`.
                          type: object
                        configPath:
                          description: The file in the package that configures it.
                          type: string
                        exclude:
                          description: It is not given the objects that match any of these.
                          items:
                            description: Matches the objects that have all that it sets.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations.
                                type: object
                              apiVersion:
                                description: The `apiVersion`.
                                type: string
                              kind:
                                description: The kind.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels.
                                type: object
                              name:
                                description: The name.
                                type: string
                              namespace:
                                description: The namespace.
                                type: string
                            type: object
                          type: array
                        exec:
                          description: A program. Lanyard never runs one that a package names.
                          type: string
                        image:
                          description: >-
                            The function's image. Lanyard runs code of its own, or a mapped program, in its
                            place.
                          type: string
                        name:
                          description: A name for the entry.
                          type: string
                        selectors:
                          description: It is given the objects that match any of these. The default is all.
                          items:
                            description: Matches the objects that have all that it sets.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations.
                                type: object
                              apiVersion:
                                description: The `apiVersion`.
                                type: string
                              kind:
                                description: The kind.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels.
                                type: object
                              name:
                                description: The name.
                                type: string
                              namespace:
                                description: The namespace.
                                type: string
                            type: object
                          type: array
                        tag:
                          description: The image's tag.
                          type: string
                      type: object
                    type: array
                type: object
              serviceAccountName:
                description: >-
                  A delegate in this namespace, whose own rights allow the references that no
                  grant does.
                type: string
              upstream:
                description: The blueprint.
                properties:
                  namespace:
                    description: Its namespace. Another than this one needs a grant or a delegate.
                    type: string
                  package:
                    description: The package's path in it.
                    type: string
                  repo:
                    description: The Repository.
                    type: string
                  revision:
                    description: "The published revision: 3 for the tag `v3`."
                    format: int64
                    type: integer
                  workspaceName:
                    description: A published revision's workspace, or the branch's name for its tip.
                    type: string
                type: object
            type: object
          status:
            description: What Git holds for the variant.
            nullable: true
            properties:
              conditions:
                description: |-
                  `Ready` is true while Git holds what the spec asks for, published or not. `GatesMet` says
                  whether it may be published, and `Stalled` whether the spec has to be mended.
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
              downstream:
                description: Where they are.
                nullable: true
                properties:
                  branch:
                    description: Its branch.
                    type: string
                  directory:
                    description: Its folder of packages.
                    type: string
                  namespace:
                    description: The Repository's namespace.
                    type: string
                  package:
                    description: The package's path in it.
                    type: string
                  repo:
                    description: The Repository.
                    type: string
                  url:
                    description: The Git repository's address.
                    type: string
                required:
                - branch
                - namespace
                - package
                - repo
                - url
                type: object
              downstreamTargets:
                description: The drafts and proposals, or else the latest published revision.
                items:
                  description: One revision of the downstream package.
                  properties:
                    commit:
                      description: Its commit.
                      type: string
                    lifecycle:
                      description: "`Draft`, `Proposed`, `Published` or `DeletionProposed`."
                      nullable: true
                      type: string
                    name:
                      description: "`<repository>.<package>.<workspace>`, as Porch names it."
                      type: string
                    ref:
                      description: Its branch or tag.
                      type: string
                    renderStatus:
                      description: Kept for Porch. Lanyard reports a failed render in `Ready`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
            type: object
        title: PackageVariant
        type: object
    version: v1alpha1
    versions: |
      {"name":"v1alpha1","served":true,"storage":true}
  status:
    acceptedNames:
      kind: PackageVariant
      listKind: PackageVariantList
      plural: packagevariants
      singular: packagevariant
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1alpha1
apiextensions.k8s.io/customresourcedefinitions/packagevariantsets.config.porch.kpt.dev:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:kind":{},"f:listKind":{},"f:plural":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:22Z"}
    name: packagevariantsets.config.porch.kpt.dev
    uid: bbac4b9c-d77f-49fd-879f-5645b172425e
  spec:
    additionalPrinterColumns:
    - JSONPath: .status.variants
      name: Variants
      type: integer
    - JSONPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - JSONPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - JSONPath: .metadata.creationTimestamp
      name: Age
      type: date
    conversion:
      strategy: None
    group: config.porch.kpt.dev
    names:
      kind: PackageVariantSet
      listKind: PackageVariantSetList
      plural: packagevariantsets
      singular: packagevariantset
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: A PackageVariant for each of many targets.
        properties:
          spec:
            description: One blueprint, and where its variants go.
            properties:
              serviceAccountName:
                description: >-
                  A delegate in this namespace, for the set's own references and those of its
                  variants.
                type: string
              targets:
                description: Where its variants go.
                items:
                  description: Exactly one way to choose targets, and how to make a variant for each.
                  properties:
                    objectSelector:
                      description: >-
                        A variant for each object that matches, by default in the Repository of its
                        name.
                      nullable: true
                      properties:
                        apiVersion:
                          description: Their `apiVersion`.
                          type: string
                        kind:
                          description: Their kind. Never Secret.
                          type: string
                        matchExpressions:
                          description: Conditions on labels that must all hold.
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
                          description: Labels that must all be there.
                          type: object
                        name:
                          description: Only the object of this name.
                          type: string
                        namespace:
                          description: The namespace. Another than this one needs a grant or a delegate.
                          type: string
                      type: object
                    repositories:
                      description: A variant for each package name in each of these.
                      items:
                        description: Packages in one Repository.
                        properties:
                          name:
                            description: The Repository.
                            type: string
                          namespace:
                            description: Its namespace. The default is this one.
                            type: string
                          packageNames:
                            description: The packages. The default is one with the blueprint's name.
                            items:
                              type: string
                            type: array
                        required:
                        - name
                        type: object
                      type: array
                    repositorySelector:
                      description: A variant in each Repository that matches.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Conditions on labels that must all hold.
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
                          description: Labels that must all be there.
                          type: object
                        namespace:
                          description: The namespace. Another than this one needs a grant or a delegate.
                          type: string
                      type: object
                    template:
                      description: What goes in each variant's spec.
                      nullable: true
                      properties:
                        adoptionPolicy:
                          description: As in a PackageVariant.
                          type: string
                        annotationExprs:
                          description: More annotations, which override those.
                          items:
                            description: One entry of a map.
                            properties:
                              key:
                                description: The key.
                                type: string
                              keyExpr:
                                description: The key, as an expression.
                                type: string
                              value:
                                description: The value.
                                type: string
                              valueExpr:
                                description: The value, as an expression.
                                type: string
                            type: object
                          type: array
                        annotations:
                          additionalProperties:
                            type: string
                          description: As in a PackageVariant.
                          type: object
                        deletionPolicy:
                          description: As in a PackageVariant.
                          type: string
                        downstream:
                          description: The package to make.
                          properties:
                            namespace:
                              description: >-
                                Its namespace. The default is that of a listed or selected Repository, or else
                                this one.
                              type: string
                            package:
                              description: The package.
                              type: string
                            packageExpr:
                              description: The package, as an expression.
                              type: string
                            repo:
                              description: The Repository.
                              type: string
                            repoExpr:
                              description: The Repository, as an expression that cannot use `repository`.
                              type: string
                          type: object
                        injectors:
                          description: The objects to inject.
                          items:
                            description: An object to inject, by exactly one of `name` and `nameExpr`.
                            properties:
                              group:
                                description: Its API group. The empty string is the core group.
                                nullable: true
                                type: string
                              kind:
                                description: Its kind.
                                nullable: true
                                type: string
                              name:
                                description: Its name.
                                type: string
                              nameExpr:
                                description: Its name, as an expression.
                                type: string
                              namespace:
                                description: Its namespace. The default is this one.
                                type: string
                              version:
                                description: Its version.
                                nullable: true
                                type: string
                            type: object
                          type: array
                        labelExprs:
                          description: More labels, which override those.
                          items:
                            description: One entry of a map.
                            properties:
                              key:
                                description: The key.
                                type: string
                              keyExpr:
                                description: The key, as an expression.
                                type: string
                              value:
                                description: The value.
                                type: string
                              valueExpr:
                                description: The value, as an expression.
                                type: string
                            type: object
                          type: array
                        labels:
                          additionalProperties:
                            type: string
                          description: As in a PackageVariant.
                          type: object
                        packageContext:
                          description: Changes to the package's context.
                          properties:
                            data:
                              additionalProperties:
                                type: string
                              description: The keys to set.
                              type: object
                            dataExprs:
                              description: More keys to set, which override those.
                              items:
                                description: One entry of a map.
                                properties:
                                  key:
                                    description: The key.
                                    type: string
                                  keyExpr:
                                    description: The key, as an expression.
                                    type: string
                                  value:
                                    description: The value.
                                    type: string
                                  valueExpr:
                                    description: The value, as an expression.
                                    type: string
                                type: object
                              type: array
                            removeKeyExprs:
                              description: More keys to remove, as expressions.
                              items:
                                type: string
                              type: array
                            removeKeys:
                              description: The keys to remove.
                              items:
                                type: string
                              type: array
                          type: object
                        pipeline:
                          description: Functions to run before the package's own.
                          properties:
                            mutators:
                              description: Those that change the package.
                              items:
                                description: One entry of a pipeline.
                                properties:
                                  configMap:
                                    additionalProperties:
                                      type: string
                                    description: Its configuration, in place of `configPath`.
                                    type: object
                                  configMapExprs:
                                    description: More entries of `configMap`, which override those.
                                    items:
                                      description: One entry of a map.
                                      properties:
                                        key:
                                          description: The key.
                                          type: string
                                        keyExpr:
                                          description: The key, as an expression.
                                          type: string
                                        value:
                                          description: The value.
                                          type: string
                                        valueExpr:
                                          description: The value, as an expression.
                                          type: string
                                      type: object
                                    type: array
                                  configPath:
                                    description: The file in the package that configures it.
                                    type: string
                                  exclude:
                                    description: It is not given the objects that match any of these.
                                    items:
                                      description: Matches the objects that have all that it sets.
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          description: Annotations.
                                          type: object
                                        apiVersion:
                                          description: The `apiVersion`.
                                          type: string
                                        kind:
                                          description: The kind.
                                          type: string
                                        labels:
                                          additionalProperties:
                                            type: string
                                          description: Labels.
                                          type: object
                                        name:
                                          description: The name.
                                          type: string
                                        namespace:
                                          description: The namespace.
                                          type: string
                                      type: object
                                    type: array
                                  exec:
                                    description: A program. Lanyard never runs one that a package names.
                                    type: string
                                  image:
                                    description: >-
                                      The function's image. Lanyard runs code of its own, or a mapped program, in its
                                      place.
                                    type: string
                                  name:
                                    description: A name for the entry.
                                    type: string
                                  selectors:
                                    description: It is given the objects that match any of these. The default is all.
                                    items:
                                      description: Matches the objects that have all that it sets.
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          description: Annotations.
                                          type: object
                                        apiVersion:
                                          description: The `apiVersion`.
                                          type: string
                                        kind:
                                          description: The kind.
                                          type: string
                                        labels:
                                          additionalProperties:
                                            type: string
                                          description: Labels.
                                          type: object
                                        name:
                                          description: The name.
                                          type: string
                                        namespace:
                                          description: The namespace.
                                          type: string
                                      type: object
                                    type: array
                                  tag:
                                    description: The image's tag.
                                    type: string
                                type: object
                              type: array
                            validators:
                              description: Those that check it.
                              items:
                                description: One entry of a pipeline.
                                properties:
                                  configMap:
                                    additionalProperties:
                                      type: string
                                    description: Its configuration, in place of `configPath`.
                                    type: object
                                  configMapExprs:
                                    description: More entries of `configMap`, which override those.
                                    items:
                                      description: One entry of a map.
                                      properties:
                                        key:
                                          description: The key.
                                          type: string
                                        keyExpr:
                                          description: The key, as an expression.
                                          type: string
                                        value:
                                          description: The value.
                                          type: string
                                        valueExpr:
                                          description: The value, as an expression.
                                          type: string
                                      type: object
                                    type: array
                                  configPath:
                                    description: The file in the package that configures it.
                                    type: string
                                  exclude:
                                    description: It is not given the objects that match any of these.
                                    items:
                                      description: Matches the objects that have all that it sets.
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          description: Annotations.
                                          type: object
                                        apiVersion:
                                          description: The `apiVersion`.
                                          type: string
                                        kind:
                                          description: The kind.
                                          type: string
                                        labels:
                                          additionalProperties:
                                            type: string
                                          description: Labels.
                                          type: object
                                        name:
                                          description: The name.
                                          type: string
                                        namespace:
                                          description: The namespace.
                                          type: string
                                      type: object
                                    type: array
                                  exec:
                                    description: A program. Lanyard never runs one that a package names.
                                    type: string
                                  image:
                                    description: >-
                                      The function's image. Lanyard runs code of its own, or a mapped program, in its
                                      place.
                                    type: string
                                  name:
                                    description: A name for the entry.
                                    type: string
                                  selectors:
                                    description: It is given the objects that match any of these. The default is all.
                                    items:
                                      description: Matches the objects that have all that it sets.
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          description: Annotations.
                                          type: object
                                        apiVersion:
                                          description: The `apiVersion`.
                                          type: string
                                        kind:
                                          description: The kind.
                                          type: string
                                        labels:
                                          additionalProperties:
                                            type: string
                                          description: Labels.
                                          type: object
                                        name:
                                          description: The name.
                                          type: string
                                        namespace:
                                          description: The namespace.
                                          type: string
                                      type: object
                                    type: array
                                  tag:
                                    description: The image's tag.
                                    type: string
                                type: object
                              type: array
                          type: object
                      type: object
                  type: object
                type: array
              upstream:
                description: The blueprint.
                properties:
                  namespace:
                    description: Its namespace. Another than this one needs a grant or a delegate.
                    type: string
                  package:
                    description: The package's path in it.
                    type: string
                  repo:
                    description: The Repository.
                    type: string
                  revision:
                    description: "The published revision: 3 for the tag `v3`."
                    format: int64
                    type: integer
                  workspaceName:
                    description: A published revision's workspace, or the branch's name for its tip.
                    type: string
                type: object
            type: object
          status:
            description: Whether the set has its variants.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true while each target has its variant, however those are doing."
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
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              variants:
                description: How many variants it has.
                format: int64
                nullable: true
                type: integer
            type: object
        title: PackageVariantSet
        type: object
    version: v1alpha2
    versions: |
      {"name":"v1alpha2","served":true,"storage":true}
  status:
    acceptedNames:
      kind: PackageVariantSet
      listKind: PackageVariantSetList
      plural: packagevariantsets
      singular: packagevariantset
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1alpha2
apiextensions.k8s.io/customresourcedefinitions/referencegrants.gateway.networking.k8s.io:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      api-approved.kubernetes.io: unapproved, a compatible definition of the Gateway API's kind
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:21Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:api-approved.kubernetes.io":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:shortNames":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:21Z"}
    name: referencegrants.gateway.networking.k8s.io
    uid: 45ec0d6d-1fda-4b95-8a67-25d3bd651957
  spec:
    conversion:
      strategy: None
    group: gateway.networking.k8s.io
    names:
      categories:
      - gateway-api
      kind: ReferenceGrant
      listKind: ReferenceGrantList
      plural: referencegrants
      shortNames:
      - refgrant
      singular: referencegrant
    preserveUnknownFields: false
    scope: Namespaced
    validation:
      openAPIV3Schema:
        description: Allows references from other namespaces into the grant's own.
        properties:
          spec:
            description: Allows references from other namespaces into the grant's own.
            properties:
              from:
                description: Who may refer.
                items:
                  description: The objects of one kind in one namespace.
                  properties:
                    group:
                      description: Their API group; the core group is the empty string.
                      maxLength: 253
                      type: string
                    kind:
                      description: Their kind.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    namespace:
                      description: Their namespace. There are no wildcards.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - group
                  - kind
                  - namespace
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              to:
                description: What they may refer to.
                items:
                  description: One object, or all objects of a kind, in the grant's namespace.
                  properties:
                    group:
                      description: The API group; the core group is the empty string.
                      maxLength: 253
                      type: string
                    kind:
                      description: The kind.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    name:
                      description: The object's name. Without it the grant covers every object of the kind.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                maxItems: 16
                minItems: 1
                type: array
            required:
            - from
            - to
            type: object
        required:
        - spec
        title: ReferenceGrant
        type: object
    version: v1beta1
    versions: |
      {"name":"v1beta1","served":true,"storage":true}
      {"name":"v1","served":true,"storage":false}
  status:
    acceptedNames:
      categories:
      - gateway-api
      kind: ReferenceGrant
      listKind: ReferenceGrantList
      plural: referencegrants
      shortNames:
      - refgrant
      singular: referencegrant
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: "not approved: \"unapproved, a compatible definition of the Gateway API's kind\""
      reason: UnapprovedAnnotation
      status: "False"
      type: KubernetesAPIApprovalPolicyConformant
    storedVersions:
    - v1beta1
apiextensions.k8s.io/customresourcedefinitions/renews.authentication.liqo.io:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:22Z"}
    name: renews.authentication.liqo.io
    uid: 268eab1f-2209-4245-a8db-b816dfdb26ec
  spec:
    conversion:
      strategy: None
    group: authentication.liqo.io
    names:
      categories:
      - liqo
      kind: Renew
      listKind: RenewList
      plural: renews
      singular: renew
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: A consumer's standing request for its newest certificate.
        properties:
          spec:
            default: {}
            description: A consumer's standing request for its newest certificate.
            properties:
              consumerClusterID:
                description: The consumer's cluster ID.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              csr:
                description: Sent by older consumers, and never signed.
                format: byte
                nullable: true
                type: string
              identityType:
                description: "`ControlPlane` or `ResourceSlice`."
                nullable: true
                type: string
              publicKey:
                description: Sent by older consumers, and ignored.
                format: byte
                nullable: true
                type: string
              resourceSliceRef:
                description: The slice whose certificate is meant, if not the control plane's.
                nullable: true
                properties:
                  name:
                    default: ""
                    description: Its name.
                    type: string
                type: object
            type: object
          status:
            description: The provider's answer to a Renew.
            nullable: true
            properties:
              authParams:
                description: The current address, CA and certificate.
                nullable: true
                properties:
                  apiServer:
                    description: The provider's API server.
                    nullable: true
                    type: string
                  awsConfig:
                    description: An IAM identity, which Lanyard neither issues nor uses.
                    nullable: true
                    properties:
                      awsAccessKeyID:
                        type: string
                      awsClusterName:
                        type: string
                      awsRegion:
                        type: string
                      awsSecretAccessKey:
                        type: string
                      awsUserArn:
                        type: string
                    required:
                    - awsAccessKeyID
                    - awsClusterName
                    - awsRegion
                    - awsSecretAccessKey
                    - awsUserArn
                    type: object
                  ca:
                    description: Its CA in PEM; absent if it is publicly trusted.
                    format: byte
                    nullable: true
                    type: string
                  proxyURL:
                    description: A proxy on the way to the API server.
                    nullable: true
                    type: string
                  signedCRT:
                    description: The client certificate, in PEM.
                    format: byte
                    nullable: true
                    type: string
                type: object
            type: object
        title: Renew
        type: object
    version: v1beta1
    versions: |
      {"name":"v1beta1","served":true,"storage":true}
  status:
    acceptedNames:
      categories:
      - liqo
      kind: Renew
      listKind: RenewList
      plural: renews
      singular: renew
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
apiextensions.k8s.io/customresourcedefinitions/repositories.config.porch.kpt.dev:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:kind":{},"f:listKind":{},"f:plural":{},"f:shortNames":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:22Z"}
    name: repositories.config.porch.kpt.dev
    uid: 21d1de27-41e4-4213-be68-679c1a62f6c1
  spec:
    additionalPrinterColumns:
    - JSONPath: .spec.git.repo
      name: Address
      type: string
    - JSONPath: .spec.git.branch
      name: Branch
      type: string
    - JSONPath: .spec.deployment
      name: Deployment
      type: boolean
    - JSONPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - JSONPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - JSONPath: .metadata.creationTimestamp
      name: Age
      type: date
    conversion:
      strategy: None
    group: config.porch.kpt.dev
    names:
      kind: Repository
      listKind: RepositoryList
      plural: repositories
      shortNames:
      - repo
      singular: repository
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: A folder of packages on one branch of a Git repository.
        properties:
          spec:
            description: Where the packages are, and who may write there.
            properties:
              content:
                description: Only `Package`.
                type: string
              deployment:
                description: >-
                  Whether its packages are deployed. One that is cloned into it gets its own name
                  as context.
                type: boolean
              description:
                description: For people.
                type: string
              git:
                description: The Git repository.
                nullable: true
                properties:
                  author:
                    description: The author of the operator's commits.
                    type: string
                  branch:
                    default: main
                    description: The branch that holds published packages. The default is `main`.
                    type: string
                  createBranch:
                    description: Whether a missing branch is created.
                    type: boolean
                  directory:
                    description: The folder that holds the packages. The default is the root.
                    type: string
                  email:
                    description: That author's address.
                    type: string
                  repo:
                    description: An http, https or ssh URL, or `user@host:path`.
                    type: string
                  secretRef:
                    description: |-
                      A Secret in this namespace with `username` and `password`, or `bearerToken`, or
                      `ssh-privatekey` and `known_hosts`. It may also hold `ca.crt`.
                    nullable: true
                    properties:
                      name:
                        description: Its name.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - repo
                type: object
              oci:
                description: Kept for Porch. Lanyard serves no registry.
                nullable: true
                properties:
                  registry:
                    description: Its address.
                    type: string
                  secretRef:
                    description: Its credential.
                    nullable: true
                    properties:
                      name:
                        description: Its name.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - registry
                type: object
              sync:
                description: When the repository is looked at.
                nullable: true
                properties:
                  runOnceAt:
                    description: One more look, at this time.
                    format: date-time
                    nullable: true
                    type: string
                  schedule:
                    description: "`@every 10s` replaces the operator's `--repository-interval`. A cron expression does not."
                    type: string
                type: object
              type:
                description: Only `git` is served.
                type: string
              writableFrom:
                description: >-
                  The other namespaces whose PackageVariants may push here, given a grant or a
                  delegate too.
                items:
                  type: string
                type: array
            type: object
          status:
            description: What the operator last saw of the repository.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true while the repository can be read."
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
              gitCommitHash:
                description: The tip of the branch.
                nullable: true
                type: string
              lastFullSyncTime:
                description: When the tip was first seen.
                format: date-time
                nullable: true
                type: string
              nextFullSyncTime:
                description: Kept for Porch. Lanyard does not set it, since it writes nothing at rest.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              observedRunOnceAt:
                description: The last `spec.sync.runOnceAt` that was carried out.
                format: date-time
                nullable: true
                type: string
              packageCount:
                description: How many packages the branch holds.
                format: int64
                nullable: true
                type: integer
            type: object
        title: Repository
        type: object
        x-kubernetes-validations:
        - message: >-
            spec.type cannot change; create another Repository, or delete this one and
            create it again
          rule: "!oldSelf.?spec.?type.hasValue() || (oldSelf.?spec.?type.orValue('') == '' ? self.?spec.?type.orValue('') == '' : self.?spec.?type.hasValue() && self.spec.type == oldSelf.spec.type)"
        - message: >-
            spec.git.repo cannot change; create another Repository, or delete this one and
            create it again
          rule: "!oldSelf.?spec.?git.hasValue() || (oldSelf.?spec.?git.?repo.orValue('') == '' ? self.?spec.?git.?repo.orValue('') == '' : self.?spec.?git.?repo.hasValue() && self.spec.git.repo == oldSelf.spec.git.repo)"
        - message: >-
            spec.git.branch cannot change; create another Repository, or delete this one
            and create it again
          rule: "!oldSelf.?spec.?git.hasValue() || (oldSelf.?spec.?git.?branch.orValue('') == '' ? self.?spec.?git.?branch.orValue('') == '' : self.?spec.?git.?branch.hasValue() && self.spec.git.branch == oldSelf.spec.git.branch)"
        - message: >-
            spec.git.directory cannot change; create another Repository, or delete this one
            and create it again
          rule: "!oldSelf.?spec.?git.hasValue() || (oldSelf.?spec.?git.?directory.orValue('') == '' ? self.?spec.?git.?directory.orValue('') == '' : self.?spec.?git.?directory.hasValue() && self.spec.git.directory == oldSelf.spec.git.directory)"
    version: v1alpha1
    versions: |
      {"name":"v1alpha1","served":true,"storage":true}
  status:
    acceptedNames:
      kind: Repository
      listKind: RepositoryList
      plural: repositories
      shortNames:
      - repo
      singular: repository
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1alpha1
apiextensions.k8s.io/customresourcedefinitions/resourceslices.authentication.liqo.io:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:shortNames":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:22Z"}
    name: resourceslices.authentication.liqo.io
    uid: d3f2e0bb-0693-4d02-90b5-b289a338752d
  spec:
    additionalPrinterColumns:
    - JSONPath: .status.conditions[?(@.type=="Authentication")].status
      name: Authentication
      type: string
    - JSONPath: .status.conditions[?(@.type=="Resources")].status
      name: Resources
      type: string
    - JSONPath: .metadata.creationTimestamp
      name: Age
      type: date
    conversion:
      strategy: None
    group: authentication.liqo.io
    names:
      categories:
      - liqo
      kind: ResourceSlice
      listKind: ResourceSliceList
      plural: resourceslices
      shortNames:
      - rslice
      singular: resourceslice
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: >-
          A consumer's request for a share of a provider. Its status is the provider's
          verdict.
        properties:
          spec:
            default: {}
            description: A consumer's request for a share of a provider.
            properties:
              class:
                description: "Who decides on the resources: Lanyard for `default`, and another controller for the rest."
                nullable: true
                type: string
              consumerClusterID:
                description: The consumer's cluster ID. The consumer fills it in.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              csr:
                description: The request for the slice's certificate, in PEM. The consumer fills it in.
                format: byte
                nullable: true
                type: string
              providerClusterID:
                description: The provider's cluster ID. The consumer fills it in.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              resources:
                additionalProperties:
                  x-kubernetes-int-or-string: true
                description: What is asked for, such as `cpu`, `memory` and `pods`.
                type: object
            type: object
          status:
            description: The provider's verdict.
            nullable: true
            properties:
              authParams:
                description: The slice's identity.
                nullable: true
                properties:
                  apiServer:
                    description: The provider's API server.
                    nullable: true
                    type: string
                  awsConfig:
                    description: An IAM identity, which Lanyard neither issues nor uses.
                    nullable: true
                    properties:
                      awsAccessKeyID:
                        type: string
                      awsClusterName:
                        type: string
                      awsRegion:
                        type: string
                      awsSecretAccessKey:
                        type: string
                      awsUserArn:
                        type: string
                    required:
                    - awsAccessKeyID
                    - awsClusterName
                    - awsRegion
                    - awsSecretAccessKey
                    - awsUserArn
                    type: object
                  ca:
                    description: Its CA in PEM; absent if it is publicly trusted.
                    format: byte
                    nullable: true
                    type: string
                  proxyURL:
                    description: A proxy on the way to the API server.
                    nullable: true
                    type: string
                  signedCRT:
                    description: The client certificate, in PEM.
                    format: byte
                    nullable: true
                    type: string
                type: object
              conditions:
                description: One for each aspect that has been decided.
                items:
                  description: The verdict on one aspect.
                  properties:
                    lastTransitionTime:
                      description: When the verdict last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      nullable: true
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      nullable: true
                      type: string
                    status:
                      description: The verdict.
                      enum:
                      - Accepted
                      - Denied
                      type: string
                    type:
                      description: The aspect.
                      enum:
                      - Authentication
                      - Resources
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              ingressClasses:
                description: For pod offloading.
                items:
                  description: A class that a provider offers.
                  properties:
                    default:
                      nullable: true
                      type: boolean
                    ingressClassName:
                      type: string
                  required:
                  - ingressClassName
                  type: object
                type: array
              loadBalancerClasses:
                description: For pod offloading.
                items:
                  description: A class that a provider offers.
                  properties:
                    default:
                      nullable: true
                      type: boolean
                    loadBalancerClassName:
                      type: string
                  required:
                  - loadBalancerClassName
                  type: object
                type: array
              nodeLabels:
                additionalProperties:
                  type: string
                description: Facts about the share. `lanyard.dev/namespace` is its namespace on the provider.
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: For pod offloading, which Lanyard does not do.
                type: object
              resources:
                additionalProperties:
                  x-kubernetes-int-or-string: true
                description: What is granted.
                type: object
              storageClasses:
                description: For pod offloading.
                items:
                  description: A class that a provider offers.
                  properties:
                    default:
                      nullable: true
                      type: boolean
                    storageClassName:
                      type: string
                  required:
                  - storageClassName
                  type: object
                type: array
            type: object
        title: ResourceSlice
        type: object
    version: v1beta1
    versions: |
      {"name":"v1beta1","served":true,"storage":true}
  status:
    acceptedNames:
      categories:
      - liqo
      kind: ResourceSlice
      listKind: ResourceSliceList
      plural: resourceslices
      shortNames:
      - rslice
      singular: resourceslice
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:22Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
apiextensions.k8s.io/customresourcedefinitions/secretsources.lanyard.dev:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:21Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:21Z"}
    name: secretsources.lanyard.dev
    uid: 47be1178-4324-48cf-9ca8-1b444cf48908
  spec:
    additionalPrinterColumns:
    - JSONPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - JSONPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - JSONPath: .metadata.creationTimestamp
      name: Age
      type: date
    conversion:
      strategy: None
    group: lanyard.dev
    names:
      categories:
      - lanyard
      kind: SecretSource
      listKind: SecretSourceList
      plural: secretsources
      singular: secretsource
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: A vault, and the identity that reads it.
        properties:
          spec:
            description: A vault, and the identity that reads it.
            properties:
              onePasswordConnect:
                description: A 1Password Connect server, instead of `vault`.
                nullable: true
                properties:
                  address:
                    description: The server's URL, without `/v1`.
                    type: string
                  caBundle:
                    description: |-
                      The certificates that vouch for the server, in PEM or base64 of PEM. The default is the
                      operator's trust store.
                    nullable: true
                    type: string
                  tokenSecretRef:
                    description: An access token of that server.
                    properties:
                      key:
                        description: The key. The default is `token`, or for a secret ID `secretId`.
                        nullable: true
                        type: string
                      name:
                        description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                        type: string
                    required:
                    - name
                    type: object
                  vaults:
                    description: >-
                      The vaults that may be read, by name or ID. The default is all that the token
                      can read.
                    items:
                      type: string
                    type: array
                required:
                - address
                - tokenSecretRef
                type: object
              refreshInterval:
                description: >-
                  How often the vault is read, such as `30s` or `1h`. The default is `60s`, the
                  least `1s`.
                nullable: true
                type: string
              vault:
                description: A KV secrets engine of Vault or OpenBao.
                nullable: true
                properties:
                  address:
                    description: The server's URL, such as `https://vault.example:8200`.
                    type: string
                  auth:
                    description: How to log in.
                    properties:
                      appRole:
                        description: A role ID and a secret ID, for Vault's `approle` auth method.
                        nullable: true
                        properties:
                          mount:
                            description: Where the auth method is mounted. The default is `approle`.
                            nullable: true
                            type: string
                          roleId:
                            description: The role ID.
                            type: string
                          secretIdRef:
                            description: The secret ID, which is read again for every login.
                            properties:
                              key:
                                description: The key. The default is `token`, or for a secret ID `secretId`.
                                nullable: true
                                type: string
                              name:
                                description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - roleId
                        - secretIdRef
                        type: object
                      serviceAccount:
                        description: >-
                          A short-lived token of a delegate, for Vault's `kubernetes` or `jwt` auth
                          method.
                        nullable: true
                        properties:
                          audience:
                            description: One of the operator's token audiences. The default is the first of them.
                            nullable: true
                            type: string
                          mount:
                            description: Where the auth method is mounted. The default is `kubernetes`.
                            nullable: true
                            type: string
                          name:
                            description: |-
                              One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
                              it.
                            type: string
                          role:
                            description: The Vault role.
                            type: string
                        required:
                        - name
                        - role
                        type: object
                      tokenSecretRef:
                        description: A Vault token, kept in a Secret.
                        nullable: true
                        properties:
                          key:
                            description: The key. The default is `token`, or for a secret ID `secretId`.
                            nullable: true
                            type: string
                          name:
                            description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  caBundle:
                    description: |-
                      The certificates that vouch for the server, in PEM or base64 of PEM. The default is the
                      operator's trust store.
                    nullable: true
                    type: string
                  kvVersion:
                    description: The engine's version, 1 or 2. The default is 2.
                    format: int64
                    nullable: true
                    type: integer
                  mount:
                    description: Where the engine is mounted. The default is `secret`.
                    nullable: true
                    type: string
                  namespace:
                    description: The Vault namespace, on servers that have them.
                    nullable: true
                    type: string
                  pathPrefix:
                    description: Put before every path, which cannot leave it.
                    nullable: true
                    type: string
                required:
                - address
                - auth
                type: object
            type: object
          status:
            description: Whether the vault can be read.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true while the vault answers and accepts the login."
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
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: SecretSource
        type: object
    version: v1alpha1
    versions: |
      {"name":"v1alpha1","served":true,"storage":true}
  status:
    acceptedNames:
      categories:
      - lanyard
      kind: SecretSource
      listKind: SecretSourceList
      plural: secretsources
      singular: secretsource
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:21Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:21Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1alpha1
apiextensions.k8s.io/customresourcedefinitions/syncedsecrets.lanyard.dev:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:21Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:21Z"}
    name: syncedsecrets.lanyard.dev
    uid: 05c353de-8546-4edf-85a8-f0756cd4075c
  spec:
    additionalPrinterColumns:
    - JSONPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - JSONPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - JSONPath: .status.clusters.selected
      name: Clusters
      type: integer
    - JSONPath: .status.clusters.current
      name: Current
      type: integer
    - JSONPath: .metadata.creationTimestamp
      name: Age
      type: date
    conversion:
      strategy: None
    group: lanyard.dev
    names:
      categories:
      - lanyard
      kind: SyncedSecret
      listKind: SyncedSecretList
      plural: syncedsecrets
      singular: syncedsecret
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: A Secret that follows a vault, on the hub and on other clusters.
        properties:
          spec:
            description: A Secret that follows a vault, on the hub and on other clusters.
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
                  description: One item of a vault.
                  properties:
                    keys:
                      additionalProperties:
                        type: string
                      description: |-
                        The keys to take, each with its name in the Secret. The default is all, under their own
                        names.
                      type: object
                    path:
                      description: Its path in the vault. For 1Password that is `vaults/<vault>/items/<item>`.
                      type: string
                    sourceRef:
                      description: The SecretSource that reads it.
                      properties:
                        name:
                          description: Its name.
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
                      minimum: 1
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
                  annotations:
                    additionalProperties:
                      type: string
                    description: Its annotations.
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
                    description: Its labels.
                    type: object
                  local:
                    description: Whether the hub gets the Secret too. The default is true.
                    nullable: true
                    type: boolean
                  name:
                    description: Its name. The default is the SyncedSecret's.
                    nullable: true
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
                    minimum: 0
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
                    minimum: 0
                    type: integer
                  stranded:
                    description: |-
                      How many copies are no longer updated and not removed, because their cluster has left the
                      inventory or its grant was withdrawn.
                    format: uint32
                    minimum: 0
                    nullable: true
                    type: integer
                required:
                - current
                - selected
                type: object
              conditions:
                description: "`Ready` is true while the Secret is current on the hub and on every selected cluster."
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
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: SyncedSecret
        type: object
    version: v1alpha1
    versions: |
      {"name":"v1alpha1","served":true,"storage":true}
  status:
    acceptedNames:
      categories:
      - lanyard
      kind: SyncedSecret
      listKind: SyncedSecretList
      plural: syncedsecrets
      singular: syncedsecret
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:21Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:21Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1alpha1
"clusterroles/lanyard:edit":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
      rbac.authorization.k8s.io/aggregate-to-admin: "true"
      rbac.authorization.k8s.io/aggregate-to-edit: "true"
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{},"f:rbac.authorization.k8s.io/aggregate-to-admin":{},"f:rbac.authorization.k8s.io/aggregate-to-edit":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:edit
    uid: c94598f2-e113-4046-afe1-a9b42515abab
  rules: |
    {"apiGroups":["lanyard.dev"],"resources":["syncedsecrets"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["lanyard.dev"],"resources":["secretsources"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["onepassword.com"],"resources":["onepassworditems"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":[""],"resourceNames":["lanyard-delegate"],"resources":["serviceaccounts"],"verbs":["use"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["repositories"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["packagevariants"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["packagevariantsets"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
"clusterroles/lanyard:hub-id":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:hub-id
    uid: 0cbea3d2-21e7-4c05-98e3-258a1cf9b9f6
  rules: |
    {"apiGroups":[""],"resourceNames":["kube-system"],"resources":["namespaces"],"verbs":["get"]}
"clusterroles/lanyard:inventory":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:inventory
    uid: 47083f23-0319-44cf-af0b-195da67ef87e
  rules: |
    {"apiGroups":["lanyard.dev"],"resources":["secretsources"],"verbs":["list","watch"]}
    {"apiGroups":[""],"resources":["secrets"],"verbs":["get"]}
    {"apiGroups":[""],"resourceNames":["lanyard-delegate"],"resources":["serviceaccounts/token"],"verbs":["create"]}
    {"apiGroups":["gateway.networking.k8s.io"],"resources":["referencegrants"],"verbs":["list","watch"]}
    {"apiGroups":["multicluster.x-k8s.io"],"resources":["clusterprofiles"],"verbs":["list","watch","create","update"]}
    {"apiGroups":["multicluster.x-k8s.io"],"resources":["clusterprofiles/status"],"verbs":["patch"]}
    {"apiGroups":["multicluster.x-k8s.io"],"resources":["clusterprofiles"],"verbs":["get","create"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["repositories"],"verbs":["list","watch"]}
    {"apiGroups":["multicluster.x-k8s.io"],"resources":["clusterprofiles"],"verbs":["get","list","watch"]}
    {"apiGroups":[""],"resources":["configmaps"],"verbs":["get","list","watch"]}
    {"apiGroups":["infra.nephio.org"],"resources":["workloadclusters"],"verbs":["get","list","watch"]}
"clusterroles/lanyard:own":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:own
    uid: ba1e8af1-6b87-4ad8-85d0-aaa92a92b85f
  rules: |
    {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
    {"apiGroups":["coordination.k8s.io"],"resourceNames":["lanyard"],"resources":["leases"],"verbs":["get","update"]}
    {"apiGroups":["lanyard.dev"],"resources":["deliveryrecords"],"verbs":["list","watch","create","update","delete"]}
    {"apiGroups":[""],"resourceNames":["lanyard"],"resources":["serviceaccounts/token"],"verbs":["create"]}
    {"apiGroups":[""],"resources":["secrets"],"verbs":["get","list","watch","update"]}
    {"apiGroups":[""],"resources":["secrets"],"verbs":["create"]}
    {"apiGroups":[""],"resourceNames":["authentication-keys"],"resources":["secrets"],"verbs":["get"]}
    {"apiGroups":[""],"resources":["configmaps"],"verbs":["create"]}
    {"apiGroups":[""],"resourceNames":["liqo-clusterid-configmap"],"resources":["configmaps"],"verbs":["get","update"]}
"clusterroles/lanyard:view":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
      rbac.authorization.k8s.io/aggregate-to-view: "true"
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{},"f:rbac.authorization.k8s.io/aggregate-to-view":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:view
    uid: 604629e2-52de-4e19-992c-31f3293dbfe2
  rules: |
    {"apiGroups":["lanyard.dev"],"resources":["syncedsecrets"],"verbs":["get","list","watch"]}
    {"apiGroups":["lanyard.dev"],"resources":["secretsources"],"verbs":["get","list","watch"]}
    {"apiGroups":["onepassword.com"],"resources":["onepassworditems"],"verbs":["get","list","watch"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["repositories"],"verbs":["get","list","watch"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["packagevariants"],"verbs":["get","list","watch"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["packagevariantsets"],"verbs":["get","list","watch"]}
"clusterroles/lanyard:watched":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:watched
    uid: b4383b1b-892f-4e44-97f1-17565bd7d5e0
  rules: |
    {"apiGroups":[""],"resources":["events"],"verbs":["create"]}
    {"apiGroups":["lanyard.dev"],"resources":["syncedsecrets"],"verbs":["get","list","watch"]}
    {"apiGroups":["lanyard.dev"],"resources":["syncedsecrets/status"],"verbs":["patch"]}
    {"apiGroups":["lanyard.dev"],"resources":["secretsources"],"verbs":["list","watch"]}
    {"apiGroups":["lanyard.dev"],"resources":["secretsources/status"],"verbs":["patch"]}
    {"apiGroups":[""],"resources":["secrets"],"verbs":["get","list","watch","create","update","delete"]}
    {"apiGroups":[""],"resourceNames":["lanyard-delegate"],"resources":["serviceaccounts/token"],"verbs":["create"]}
    {"apiGroups":["onepassword.com"],"resources":["onepassworditems"],"verbs":["list","watch","patch"]}
    {"apiGroups":["onepassword.com"],"resources":["onepassworditems/status"],"verbs":["patch"]}
    {"apiGroups":["apps"],"resources":["deployments"],"verbs":["list","watch","patch"]}
    {"apiGroups":["apps"],"resources":["statefulsets"],"verbs":["list","patch"]}
    {"apiGroups":["apps"],"resources":["daemonsets"],"verbs":["list","patch"]}
    {"apiGroups":[""],"resources":["namespaces"],"verbs":["get"]}
    {"apiGroups":["gateway.networking.k8s.io"],"resources":["referencegrants"],"verbs":["list","watch"]}
    {"apiGroups":[""],"resources":["secrets"],"verbs":["list","watch","create","update"]}
    {"apiGroups":[""],"resources":["configmaps"],"verbs":["list","watch","create","update"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["identities"],"verbs":["list","watch","create","update","delete"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["identities/status"],"verbs":["patch"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["resourceslices"],"verbs":["list","watch","patch"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["resourceslices/status"],"verbs":["patch"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["renews"],"verbs":["list","watch","create"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["renews/status"],"verbs":["patch"]}
    {"apiGroups":["offloading.liqo.io"],"resources":["namespacemaps"],"verbs":["list","watch"]}
    {"apiGroups":["offloading.liqo.io"],"resources":["namespacemaps/status"],"verbs":["patch"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["repositories"],"verbs":["list","watch"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["repositories/status"],"verbs":["patch"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["packagevariants"],"verbs":["list","watch","create","update","patch","delete"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["packagevariants/status"],"verbs":["patch"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["packagevariantsets"],"verbs":["list","watch"]}
    {"apiGroups":["config.porch.kpt.dev"],"resources":["packagevariantsets/status"],"verbs":["patch"]}
    {"apiGroups":[""],"resources":["secrets"],"verbs":["get"]}
    {"apiGroups":["multicluster.x-k8s.io"],"resources":["clusterprofiles"],"verbs":["get","list","watch"]}
    {"apiGroups":[""],"resources":["configmaps"],"verbs":["get","list","watch"]}
    {"apiGroups":["infra.nephio.org"],"resources":["workloadclusters"],"verbs":["get","list","watch"]}
    {"apiGroups":[""],"resourceNames":["lanyard-delegate"],"resources":["serviceaccounts"],"verbs":["get","impersonate","use"]}
"rolebindings/fleet/lanyard:inventory":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:inventory
    namespace: fleet
    uid: dc297912-c8ff-4ff3-91da-7cd32a6f2bb5
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard:inventory
  subjects:
  - kind: ServiceAccount
    name: lanyard
    namespace: lanyard-system
"rolebindings/kube-system/lanyard:hub-id":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:hub-id
    namespace: kube-system
    uid: 5a3b4a23-6369-497d-93bb-0750f17a687a
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard:hub-id
  subjects:
  - kind: ServiceAccount
    name: lanyard
    namespace: lanyard-system
"rolebindings/lanyard-system/lanyard:own":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:own
    namespace: lanyard-system
    uid: e5d62e92-84c2-4709-9472-9f11c49027dd
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard:own
  subjects:
  - kind: ServiceAccount
    name: lanyard
    namespace: lanyard-system
"rolebindings/liqo-tenant-datacentre/lanyard:watched":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:watched
    namespace: liqo-tenant-datacentre
    uid: 6eefa249-a392-4ec3-a5ea-e45862d2d402
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard:watched
  subjects:
  - kind: ServiceAccount
    name: lanyard
    namespace: lanyard-system
"rolebindings/team-a/lanyard:watched":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:watched
    namespace: team-a
    uid: a31bc5d5-e2fd-4ab6-88d9-2ff5375bcc98
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard:watched
  subjects:
  - kind: ServiceAccount
    name: lanyard
    namespace: lanyard-system
"rolebindings/team-b/lanyard:watched":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard:watched
    namespace: team-b
    uid: c2b3461d-9377-482a-bc03-6be2dcb8d6af
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard:watched
  subjects:
  - kind: ServiceAccount
    name: lanyard
    namespace: lanyard-system
validatingadmissionpolicies/lanyard.claims.packages:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"spec-changes\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.claims.packages
    uid: 3f8007f2-0e6a-4d38-9a77-871e34a9db91
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: oldObject == null || oldObject.?spec != object.?spec
      name: spec-changes
    matchConstraints:
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - apiGroups:
        - config.porch.kpt.dev
        apiVersions:
        - "*"
        operations:
        - CREATE
        - UPDATE
        resources:
        - repositories
        scope: "*"
      - apiGroups:
        - config.porch.kpt.dev
        apiVersions:
        - "*"
        operations:
        - CREATE
        - UPDATE
        resources:
        - packagevariants
        scope: "*"
      - apiGroups:
        - config.porch.kpt.dev
        apiVersions:
        - "*"
        operations:
        - CREATE
        - UPDATE
        resources:
        - packagevariantsets
        scope: "*"
    validations:
    - expression: >-
        request.resource.group != 'config.porch.kpt.dev' || request.resource.resource
        != 'repositories' || dyn(object).?spec.?git.?secretRef.?name.orValue('') == '' ||
        authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?git.?secretRef.?name.orValue('')).check('get').allowed()
      messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?git.?secretRef.?name.orValue('') + ', which spec.git.secretRef.name names'"
      reason: Forbidden
    - expression: >-
        request.resource.group != 'config.porch.kpt.dev' || request.resource.resource
        != 'packagevariants' || dyn(object).?spec.?serviceAccountName.orValue('') == '' ||
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?serviceAccountName.orValue('')).check('use').allowed()
      messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?serviceAccountName.orValue('') + ', which spec.serviceAccountName names'"
      reason: Forbidden
    - expression: >-
        request.resource.group != 'config.porch.kpt.dev' || request.resource.resource
        != 'packagevariantsets' || dyn(object).?spec.?serviceAccountName.orValue('') == ''
        ||
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?serviceAccountName.orValue('')).check('use').allowed()
      messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?serviceAccountName.orValue('') + ', which spec.serviceAccountName names'"
      reason: Forbidden
  status: {}
validatingadmissionpolicies/lanyard.claims.secrets:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"spec-changes\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.claims.secrets
    uid: e33ff474-b3eb-4963-82bd-08541011c18c
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: oldObject == null || oldObject.?spec != object.?spec
      name: spec-changes
    matchConstraints:
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - apiGroups:
        - lanyard.dev
        apiVersions:
        - "*"
        operations:
        - CREATE
        - UPDATE
        resources:
        - secretsources
        scope: "*"
    validations:
    - expression: >-
        request.resource.group != 'lanyard.dev' || request.resource.resource !=
        'secretsources' || dyn(object).?spec.?vault.?auth.?tokenSecretRef.?name.orValue('') ==
        '' ||
        authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?vault.?auth.?tokenSecretRef.?name.orValue('')).check('get').allowed()
      messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?vault.?auth.?tokenSecretRef.?name.orValue('') + ', which spec.vault.auth.tokenSecretRef.name names'"
      reason: Forbidden
    - expression: >-
        request.resource.group != 'lanyard.dev' || request.resource.resource !=
        'secretsources' || dyn(object).?spec.?vault.?auth.?serviceAccount.?name.orValue('') ==
        '' ||
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(dyn(object).?spec.?vault.?auth.?serviceAccount.?name.orValue('')).check('use').allowed()
      messageExpression: "'to write this spec you need the verb use on ServiceAccount ' + dyn(object).?spec.?vault.?auth.?serviceAccount.?name.orValue('') + ', which spec.vault.auth.serviceAccount.name names'"
      reason: Forbidden
    - expression: >-
        request.resource.group != 'lanyard.dev' || request.resource.resource !=
        'secretsources' ||
        dyn(object).?spec.?vault.?auth.?appRole.?secretIdRef.?name.orValue('') == '' ||
        authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?vault.?auth.?appRole.?secretIdRef.?name.orValue('')).check('get').allowed()
      messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?vault.?auth.?appRole.?secretIdRef.?name.orValue('') + ', which spec.vault.auth.appRole.secretIdRef.name names'"
      reason: Forbidden
    - expression: >-
        request.resource.group != 'lanyard.dev' || request.resource.resource !=
        'secretsources' ||
        dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('') == '' ||
        authorizer.group('').resource('secrets').namespace(request.namespace).name(dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('')).check('get').allowed()
      messageExpression: "'to write this spec you need the verb get on Secret ' + dyn(object).?spec.?onePasswordConnect.?tokenSecretRef.?name.orValue('') + ', which spec.onePasswordConnect.tokenSecretRef.name names'"
      reason: Forbidden
  status: {}
validatingadmissionpolicies/lanyard.restarts:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"sent-by-lanyard\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.restarts
    uid: 0ae90704-63da-470d-bc99-136966809388
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: request.userInfo.username == 'system:serviceaccount:lanyard-system:lanyard'
      name: sent-by-lanyard
    matchConstraints:
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - apiGroups:
        - apps
        apiVersions:
        - "*"
        operations:
        - UPDATE
        resources:
        - deployments
        scope: "*"
      - apiGroups:
        - apps
        apiVersions:
        - "*"
        operations:
        - UPDATE
        resources:
        - statefulsets
        scope: "*"
      - apiGroups:
        - apps
        apiVersions:
        - "*"
        operations:
        - UPDATE
        resources:
        - daemonsets
        scope: "*"
    validations:
    - expression: "[dyn(oldObject).?spec.orValue({}), dyn(object).?spec.orValue({})].all(side, side.all(key, key in ['template'] || dyn(oldObject).?spec.orValue({})[?key] == dyn(object).?spec.orValue({})[?key]))"
      messageExpression: "'Lanyard may only restart a workload, not change its spec'"
      reason: Forbidden
    - expression: "[dyn(oldObject).?spec.?template.orValue({}), dyn(object).?spec.?template.orValue({})].all(side, side.all(key, key in ['metadata'] || dyn(oldObject).?spec.?template.orValue({})[?key] == dyn(object).?spec.?template.orValue({})[?key]))"
      messageExpression: "'Lanyard may only restart a workload, not change its spec.template'"
      reason: Forbidden
    - expression: "[dyn(oldObject).?spec.?template.?metadata.orValue({}), dyn(object).?spec.?template.?metadata.orValue({})].all(side, side.all(key, key in ['annotations'] || dyn(oldObject).?spec.?template.?metadata.orValue({})[?key] == dyn(object).?spec.?template.?metadata.orValue({})[?key]))"
      messageExpression: "'Lanyard may only restart a workload, not change its spec.template.metadata'"
      reason: Forbidden
    - expression: "[dyn(oldObject).?spec.?template.?metadata.?annotations.orValue({}), dyn(object).?spec.?template.?metadata.?annotations.orValue({})].all(side, side.all(key, key in ['operator.1password.io/last-restarted'] || dyn(oldObject).?spec.?template.?metadata.?annotations.orValue({})[?key] == dyn(object).?spec.?template.?metadata.?annotations.orValue({})[?key]))"
      messageExpression: "'Lanyard may only restart a workload, not change its spec.template.metadata.annotations'"
      reason: Forbidden
    - expression: "[dyn(oldObject).?metadata.?annotations.orValue({}), dyn(object).?metadata.?annotations.orValue({})].all(side, side.all(key, key in ['lanyard.dev/restarted-for', 'deprecated.daemonset.template.generation'] || dyn(oldObject).?metadata.?annotations.orValue({})[?key] == dyn(object).?metadata.?annotations.orValue({})[?key]))"
      messageExpression: "'Lanyard may only restart a workload, not change its metadata.annotations'"
      reason: Forbidden
    - expression: dyn(oldObject).?metadata.?labels == dyn(object).?metadata.?labels
      messageExpression: "'Lanyard may only restart a workload, not change its metadata.labels'"
      reason: Forbidden
    - expression: >-
        dyn(oldObject).?metadata.?ownerReferences ==
        dyn(object).?metadata.?ownerReferences
      messageExpression: "'Lanyard may only restart a workload, not change its metadata.ownerReferences'"
      reason: Forbidden
    - expression: >-
        dyn(object).?metadata.?finalizers.orValue([]) ==
        dyn(oldObject).?metadata.?finalizers.orValue([]) || dyn(object).?metadata.?finalizers.orValue([]) ==
        dyn(oldObject).?metadata.?finalizers.orValue([]).filter(it, it !=
        'onepassword.com/finalizer.secret')
      messageExpression: "'Lanyard may only restart a workload, not change its metadata.finalizers'"
      reason: Forbidden
  status: {}
validatingadmissionpolicies/lanyard.secret-types:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"sent-by-lanyard\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.secret-types
    uid: 24727497-8e28-47c7-9552-9302e512afb3
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: request.userInfo.username == 'system:serviceaccount:lanyard-system:lanyard'
      name: sent-by-lanyard
    matchConstraints:
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - apiGroups:
        - ""
        apiVersions:
        - "*"
        operations:
        - CREATE
        - UPDATE
        resources:
        - secrets
        scope: "*"
    validations:
    - expression: "!(object.?type.orValue('') in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token'])"
      messageExpression: "'Lanyard may not write a Secret of type ' + object.type + ', which mints a credential'"
      reason: Forbidden
  status: {}
validatingadmissionpolicies/lanyard.tokens:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"sent-by-lanyard\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.tokens
    uid: 062a6abc-57e1-4357-939a-1cb3a56f6ea0
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: request.userInfo.username == 'system:serviceaccount:lanyard-system:lanyard'
      name: sent-by-lanyard
    matchConstraints:
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - apiGroups:
        - ""
        apiVersions:
        - "*"
        operations:
        - CREATE
        resources:
        - serviceaccounts/token
        scope: "*"
    validations:
    - expression: has(object.spec.expirationSeconds) && object.spec.expirationSeconds <= 600
      messageExpression: "'Lanyard may not ask for a token that lasts over 600 s'"
      reason: Forbidden
    - expression: "object.spec.?audiences.orValue([]).size() > 0 && object.spec.audiences.all(it, 'system:serviceaccount:' + request.namespace + ':' + request.name == request.userInfo.username ? it.startsWith('lanyard:') : it in ['vault'])"
      messageExpression: "'Lanyard may ask for a token only with audiences from its --token-audiences, or for itself with that of a cluster'"
      reason: Forbidden
  status: {}
validatingadmissionpolicybindings/lanyard.claims.packages:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.claims.packages
    uid: b864f9ba-e0ca-4649-bc58-a79ee4c3612a
  spec:
    policyName: lanyard.claims.packages
    validationActions:
    - Deny
validatingadmissionpolicybindings/lanyard.claims.secrets:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.claims.secrets
    uid: ab7e7860-0de3-4169-a69a-4815c02ef64b
  spec:
    policyName: lanyard.claims.secrets
    validationActions:
    - Deny
validatingadmissionpolicybindings/lanyard.restarts:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.restarts
    uid: 47183dbd-4dbf-4722-beb2-d0c6e47b8270
  spec:
    policyName: lanyard.restarts
    validationActions:
    - Deny
validatingadmissionpolicybindings/lanyard.secret-types:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.secret-types
    uid: e70b109c-75f1-45a6-8e0a-b1b39352d3d1
  spec:
    policyName: lanyard.secret-types
    validationActions:
    - Deny
validatingadmissionpolicybindings/lanyard.tokens:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard.tokens
    uid: b6635396-759b-4cb1-8512-aa6d106402a6
  spec:
    policyName: lanyard.tokens
    validationActions:
    - Deny
