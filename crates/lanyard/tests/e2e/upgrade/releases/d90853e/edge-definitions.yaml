apiextensions.k8s.io/customresourcedefinitions/renews.authentication.liqo.io:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:24Z"}
    name: renews.authentication.liqo.io
    uid: 50b63fc1-01af-4422-ac70-aaf5c34ad0ce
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
    - lastTransitionTime: "2026-12-30T04:21:24Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:24Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
apiextensions.k8s.io/customresourcedefinitions/resourceslices.authentication.liqo.io:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:shortNames":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:24Z"}
    name: resourceslices.authentication.liqo.io
    uid: 601d73b6-0dfb-4747-8735-34442c1a25b5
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
    - lastTransitionTime: "2026-12-30T04:21:24Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:24Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
apiextensions.k8s.io/customresourcedefinitions/tenants.authentication.liqo.io:
  apiVersion: apiextensions.k8s.io/v1beta1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"apiextensions.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{}}},"f:spec":{"f:conversion":{".":{},"f:strategy":{}},"f:group":{},"f:names":{"f:categories":{},"f:kind":{},"f:listKind":{},"f:plural":{},"f:shortNames":{},"f:singular":{}},"f:scope":{},"f:versions":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:24Z"}
    name: tenants.authentication.liqo.io
    uid: 446e2c91-c446-41a6-a567-7ab4ea4d24bd
  spec:
    additionalPrinterColumns:
    - JSONPath: .spec.tenantCondition
      name: Condition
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
      kind: Tenant
      listKind: TenantList
      plural: tenants
      shortNames:
      - tn
      singular: tenant
    preserveUnknownFields: false
    scope: Namespaced
    subresources:
      status: {}
    validation:
      openAPIV3Schema:
        description: >-
          A consumer, as its provider knows it. It stands in that consumer's tenant
          namespace.
        properties:
          spec:
            default: {}
            description: A consumer, as its provider knows it.
            properties:
              authzPolicy:
                default: KeysExchange
                description: Whether the consumer must prove its key by a handshake.
                enum:
                - KeysExchange
                - TolerateNoHandshake
                type: string
              clusterID:
                description: The consumer's cluster ID.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: a tenant's cluster ID cannot change
                  rule: self == oldSelf
              csr:
                description: Its request for a control-plane certificate, in PEM.
                format: byte
                nullable: true
                type: string
              proxyURL:
                description: A proxy through which it is to reach this cluster.
                nullable: true
                type: string
              publicKey:
                description: The consumer's public key, in PEM.
                format: byte
                nullable: true
                type: string
              signature:
                description: Its signature of the nonce.
                format: byte
                nullable: true
                type: string
              tenantCondition:
                default: Active
                description: "`Cordoned` refuses new slices; `Drained` also revokes all access."
                enum:
                - Active
                - Cordoned
                - Drained
                type: string
            type: object
          status:
            description: What the provider has made of a Tenant. Failures are Events.
            nullable: true
            properties:
              authParams:
                description: The control-plane identity, after a handshake.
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
              tenantNamespace:
                description: The tenant namespace, once the Tenant is admitted.
                nullable: true
                type: string
            type: object
        title: Tenant
        type: object
    version: v1beta1
    versions: |
      {"name":"v1beta1","served":true,"storage":true}
  status:
    acceptedNames:
      categories:
      - liqo
      kind: Tenant
      listKind: TenantList
      plural: tenants
      shortNames:
      - tn
      singular: tenant
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:24Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-30T04:21:24Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
"clusterrolebindings/provider:cluster":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider:cluster
    uid: 9cd22880-91c9-4733-847b-ca0f2f6fb4eb
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: provider:cluster
  subjects:
  - kind: ServiceAccount
    name: provider
    namespace: provider-system
"clusterrolebindings/provider:watched":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider:watched
    uid: 2be4ad6f-2987-433d-a2d5-65e1eaec6b38
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: provider:watched
  subjects:
  - kind: ServiceAccount
    name: provider
    namespace: provider-system
clusterroles/lanyard-delivery:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: shared
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-delivery
    uid: d77a60cf-b136-4f55-9712-832d50143eba
  rules: |
    {"apiGroups":[""],"resources":["secrets"],"verbs":["get","list","watch","create","update","delete"]}
clusterroles/lanyard-restarts:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: shared
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-restarts
    uid: e15c4cab-c515-46d8-8e5f-0c566cbbebd1
  rules: |
    {"apiGroups":["apps"],"resources":["deployments","statefulsets","daemonsets"],"verbs":["list","patch"]}
    {"apiGroups":[""],"resources":["namespaces"],"verbs":["get"]}
clusterroles/lanyard-slice-workloads:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{"f:app.kubernetes.io/managed-by":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: lanyard-slice-workloads
    uid: 9137024a-0a06-4806-85f3-0b35c3888a3c
  rules: |
    {"apiGroups":[""],"resources":["pods"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":[""],"resources":["configmaps"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":[""],"resources":["secrets"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":[""],"resources":["pods/log"],"verbs":["get"]}
    {"apiGroups":[""],"resources":["pods/exec"],"verbs":["get","create"]}
    {"apiGroups":[""],"resources":["pods/attach"],"verbs":["get","create"]}
    {"apiGroups":[""],"resources":["pods/portforward"],"verbs":["get","create"]}
    {"apiGroups":[""],"resources":["events"],"verbs":["get","list","watch"]}
    {"apiGroups":[""],"resources":["resourcequotas"],"verbs":["get","list","watch"]}
    {"apiGroups":["apps"],"resources":["deployments"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["apps"],"resources":["replicasets"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["apps"],"resources":["statefulsets"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["apps"],"resources":["deployments/scale"],"verbs":["get","update","patch"]}
    {"apiGroups":["apps"],"resources":["replicasets/scale"],"verbs":["get","update","patch"]}
    {"apiGroups":["apps"],"resources":["statefulsets/scale"],"verbs":["get","update","patch"]}
    {"apiGroups":["batch"],"resources":["jobs"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["batch"],"resources":["cronjobs"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["get","list","watch"]}
clusterroles/liqo-remote-controlplane:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      argocd.argoproj.io/sync-options: Delete=false,Prune=false
      helm.sh/resource-policy: keep
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: remote-controlplane
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:argocd.argoproj.io/sync-options":{},"f:helm.sh/resource-policy":{}},"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: liqo-remote-controlplane
    uid: 4b795986-6463-4b9f-9ad9-3209e2ec5684
  rules: |
    {"apiGroups":["authentication.liqo.io"],"resources":["resourceslices"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["renews"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
    {"apiGroups":["offloading.liqo.io"],"resources":["namespacemaps"],"verbs":["get","list","watch","create","update","patch","delete","deletecollection"]}
"clusterroles/provider:cluster":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider:cluster
    uid: aecf455f-04e1-4e07-ba1f-37a374ac7a06
  rules: |
    {"apiGroups":[""],"resources":["namespaces"],"verbs":["list","watch","create","patch"]}
    {"apiGroups":[""],"resources":["resourcequotas"],"verbs":["list","watch","create","update"]}
    {"apiGroups":["rbac.authorization.k8s.io"],"resources":["rolebindings"],"verbs":["list","watch","create","update","delete"]}
    {"apiGroups":["rbac.authorization.k8s.io"],"resources":["clusterrolebindings"],"verbs":["list","watch"]}
    {"apiGroups":["rbac.authorization.k8s.io"],"resourceNames":["liqo-remote-controlplane"],"resources":["clusterroles"],"verbs":["bind"]}
    {"apiGroups":["rbac.authorization.k8s.io"],"resourceNames":["lanyard-slice-workloads"],"resources":["clusterroles"],"verbs":["bind"]}
    {"apiGroups":["certificates.k8s.io"],"resources":["certificatesigningrequests"],"verbs":["list","watch","create"]}
    {"apiGroups":["certificates.k8s.io"],"resources":["certificatesigningrequests/approval"],"verbs":["update"]}
    {"apiGroups":["certificates.k8s.io"],"resourceNames":["kubernetes.io/kube-apiserver-client"],"resources":["signers"],"verbs":["approve"]}
    {"apiGroups":["authorization.k8s.io"],"resources":["subjectaccessreviews"],"verbs":["create"]}
"clusterroles/provider:hub-id":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider:hub-id
    uid: 15be9c60-f16b-4408-8b14-44b3ecc497db
  rules: |
    {"apiGroups":[""],"resourceNames":["kube-system"],"resources":["namespaces"],"verbs":["get"]}
"clusterroles/provider:own":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider:own
    uid: d4d68927-82b3-488d-8fa0-03dea2d2a378
  rules: |
    {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
    {"apiGroups":["coordination.k8s.io"],"resourceNames":["provider"],"resources":["leases"],"verbs":["get","update"]}
    {"apiGroups":[""],"resources":["configmaps"],"verbs":["create"]}
    {"apiGroups":[""],"resourceNames":["liqo-clusterid-configmap"],"resources":["configmaps"],"verbs":["get","update"]}
"clusterroles/provider:watched":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider:watched
    uid: 3ce346a4-6105-4e45-89ca-19229f94f8e8
  rules: |
    {"apiGroups":[""],"resources":["events"],"verbs":["create"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["tenants"],"verbs":["list","watch","patch"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["tenants/status"],"verbs":["patch"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["resourceslices"],"verbs":["list","watch","patch","delete"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["resourceslices/status"],"verbs":["patch"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["renews"],"verbs":["list","watch"]}
    {"apiGroups":["authentication.liqo.io"],"resources":["renews/status"],"verbs":["patch"]}
    {"apiGroups":[""],"resources":["secrets"],"verbs":["list","watch","create","update"]}
"rolebindings/kube-system/provider:hub-id":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider:hub-id
    namespace: kube-system
    uid: 316d57f5-fb38-4952-bbb2-b5caaa02b133
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: provider:hub-id
  subjects:
  - kind: ServiceAccount
    name: provider
    namespace: provider-system
rolebindings/lanyard-access/lanyard-revocation.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-revocation.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: lanyard-access
    uid: 332b710b-c8c3-4acd-a7ca-40188799ec62
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: lanyard-revocation.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
  subjects:
  - kind: ServiceAccount
    name: lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: lanyard-access
rolebindings/liqo-tenant-laptop/liqo-binding-liqo-remote-controlplane:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      app.kubernetes.io/managed-by: liqo
      lanyard.dev/tenant-namespace: liqo-tenant-laptop
      liqo.io/remote-cluster-id: laptop
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:app.kubernetes.io/managed-by":{},"f:lanyard.dev/tenant-namespace":{},"f:liqo.io/remote-cluster-id":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"f2c9ed7b-6611-4979-a8ce-fa3d4ca77ec3\"}":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: liqo-binding-liqo-remote-controlplane
    namespace: liqo-tenant-laptop
    ownerReferences:
    - apiVersion: authentication.liqo.io/v1beta1
      controller: true
      kind: Tenant
      name: laptop
      uid: f2c9ed7b-6611-4979-a8ce-fa3d4ca77ec3
    uid: bd7a0cc5-5002-497f-add2-ecbbcc0e369a
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: liqo-remote-controlplane
  subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: laptop
"rolebindings/provider-system/provider:own":
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider:own
    namespace: provider-system
    uid: 300c6e66-91cf-4796-91fe-86b5ebbc5dd7
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: provider:own
  subjects:
  - kind: ServiceAccount
    name: provider
    namespace: provider-system
rolebindings/slice-batch-5eec0dc419aa/lanyard-slice:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      lanyard.dev/slice: batch
      lanyard.dev/tenant-namespace: liqo-tenant-laptop
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:lanyard.dev/slice":{},"f:lanyard.dev/tenant-namespace":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: lanyard-slice
    namespace: slice-batch-5eec0dc419aa
    uid: 73759920-5c15-4504-a5a1-a3190f027363
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard-slice-workloads
  subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: batch-5eec0dc419aa
rolebindings/team-a/lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: team-a
    uid: c1032292-40a5-42af-82c3-43fe5f7e3381
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard-delivery
  subjects:
  - kind: ServiceAccount
    name: lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: lanyard-access
rolebindings/team-a/lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: team-a
    uid: 16154920-86e1-411f-9f79-197fe0e6f0ce
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard-restarts
  subjects:
  - kind: ServiceAccount
    name: lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: lanyard-access
rolebindings/team-b/lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: team-b
    uid: 40af4203-90ae-4005-bc8c-e9a019579590
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard-delivery
  subjects:
  - kind: ServiceAccount
    name: lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: lanyard-access
rolebindings/team-b/lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:roleRef":{},"f:subjects":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: team-b
    uid: ecf19e75-d597-454f-b3c6-933c52b0b0d1
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: lanyard-restarts
  subjects:
  - kind: ServiceAccount
    name: lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: lanyard-access
roles/lanyard-access/lanyard-revocation.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:rules":{}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-revocation.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: lanyard-access
    uid: 0b4b3cfc-b08b-405e-b4b8-a260ef52221f
  rules: |
    {"apiGroups":[""],"resourceNames":["lanyard.faa9540f-9871-4566-a877-7f1d76a40565"],"resources":["serviceaccounts"],"verbs":["delete"]}
    {"apiGroups":[""],"resourceNames":["lanyard.faa9540f-9871-4566-a877-7f1d76a40565"],"resources":["serviceaccounts/token"],"verbs":["create"]}
validatingadmissionpolicies/lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    generation: 1
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"sent-by-lanyard\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    uid: 5c071a66-d865-4e4d-9e40-303eb94603a8
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: >-
        request.userInfo.username ==
        'system:serviceaccount:lanyard-access:lanyard.faa9540f-9871-4566-a877-7f1d76a40565'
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
validatingadmissionpolicies/lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    generation: 1
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"sent-by-lanyard\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    uid: 9fc1d038-3615-4b14-b312-1cf9b6731283
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: >-
        request.userInfo.username ==
        'system:serviceaccount:lanyard-access:lanyard.faa9540f-9871-4566-a877-7f1d76a40565'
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
validatingadmissionpolicies/provider.peers:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"sent-by-a-peer\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider.peers
    uid: 752abaed-b617-41fa-8f00-11df2db832a4
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: "'liqo.io' in request.userInfo.?groups.orValue([])"
      name: sent-by-a-peer
    matchConstraints:
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - apiGroups:
        - authentication.liqo.io
        apiVersions:
        - "*"
        operations:
        - CREATE
        - UPDATE
        - DELETE
        resources:
        - resourceslices
        scope: "*"
      - apiGroups:
        - authentication.liqo.io
        apiVersions:
        - "*"
        operations:
        - CREATE
        - UPDATE
        - DELETE
        resources:
        - renews
        scope: "*"
      - apiGroups:
        - offloading.liqo.io
        apiVersions:
        - "*"
        operations:
        - CREATE
        - UPDATE
        - DELETE
        resources:
        - namespacemaps
        scope: "*"
    validations:
    - expression: >-
        oldObject == null ||
        (dyn(oldObject).?metadata.?labels[?'liqo.io/replicated'].orValue('') == 'true' &&
        dyn(oldObject).?metadata.?labels[?'liqo.io/replication'].orValue('') != 'true')
      messageExpression: "'a peer may write only objects labelled liqo.io/replicated=true and not liqo.io/replication=true'"
      reason: Forbidden
    - expression: >-
        object == null ||
        (dyn(object).?metadata.?labels[?'liqo.io/replicated'].orValue('') == 'true' &&
        dyn(object).?metadata.?labels[?'liqo.io/replication'].orValue('') != 'true')
      messageExpression: "'a peer may write only objects labelled liqo.io/replicated=true and not liqo.io/replication=true'"
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' ||
        dyn(oldObject).?metadata.?labels[?'liqo.io/remote-cluster-id'] == dyn(object).?metadata.?labels[?'liqo.io/remote-cluster-id']
      messageExpression: "'a peer may not change liqo.io/remote-cluster-id'"
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' ||
        dyn(oldObject).?metadata.?annotations[?'liqo.io/cordon'] == dyn(object).?metadata.?annotations[?'liqo.io/cordon']
      messageExpression: "'a peer may not change liqo.io/cordon'"
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' ||
        dyn(oldObject).?metadata.?annotations[?'liqo.io/cordon-tenant'] == dyn(object).?metadata.?annotations[?'liqo.io/cordon-tenant']
      messageExpression: "'a peer may not change liqo.io/cordon-tenant'"
      reason: Forbidden
  status: {}
validatingadmissionpolicies/provider.secret-types:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"sent-by-lanyard\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider.secret-types
    uid: 7fd64b37-8e0c-4af5-b72e-f4a5eb2c7adb
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: request.userInfo.username == 'system:serviceaccount:provider-system:provider'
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
validatingadmissionpolicies/provider.slices:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"always\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider.slices
    uid: c0a9edf5-aeff-4894-927e-c5df25c15590
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: "true"
      name: always
    matchConstraints:
      matchPolicy: Equivalent
      namespaceSelector:
        matchExpressions:
        - key: lanyard.dev/slice
          operator: Exists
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
        - pods
        scope: "*"
    validations:
    - expression: "!object.spec.?priorityClassName.orValue('').startsWith('system-')"
      messageExpression: "'a slice\\'s pod may not have a system priority'"
      reason: Forbidden
    - expression: oldObject != null || object.spec.?nodeName.orValue('') == ''
      messageExpression: "'a slice\\'s pod may not name its node'"
      reason: Forbidden
    - expression: >-
        object.spec.?tolerations.orValue([]).all(it, !(it.?key.orValue('') in ['',
        'node-role.kubernetes.io/control-plane']))
      messageExpression: "'a slice\\'s pod may not tolerate every taint, or that of the control plane'"
      reason: Forbidden
  status: {}
validatingadmissionpolicies/provider.tokens:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:failurePolicy":{},"f:matchConditions":{"k:{\"name\":\"sent-by-lanyard\"}":{".":{},"f:expression":{},"f:name":{}}},"f:matchConstraints":{},"f:validations":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider.tokens
    uid: 15928e88-8f10-4444-be85-d81afa9bc422
  spec:
    failurePolicy: Fail
    matchConditions:
    - expression: request.userInfo.username == 'system:serviceaccount:provider-system:provider'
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
validatingadmissionpolicybindings/lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    generation: 1
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    uid: 020e9150-244f-46ae-b4ee-493d57d7f528
  spec:
    policyName: lanyard-delivery.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    validationActions:
    - Deny
validatingadmissionpolicybindings/lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    generation: 1
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    uid: 5601e208-f252-48a8-923a-d5b5e14f14bb
  spec:
    policyName: lanyard-restarts.lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    validationActions:
    - Deny
validatingadmissionpolicybindings/provider.peers:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider.peers
    uid: da126bea-0f74-4314-b264-14a86191544e
  spec:
    policyName: provider.peers
    validationActions:
    - Deny
validatingadmissionpolicybindings/provider.secret-types:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider.secret-types
    uid: 48ad0d99-4f6d-4fc2-9478-25f1c09d2fc4
  spec:
    policyName: provider.secret-types
    validationActions:
    - Deny
validatingadmissionpolicybindings/provider.slices:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider.slices
    uid: 4f3a575f-3d09-4048-9d37-8ffc1328bff9
  spec:
    policyName: provider.slices
    validationActions:
    - Deny
validatingadmissionpolicybindings/provider.tokens:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"admissionregistration.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:policyName":{},"f:validationActions":{"v:\"Deny\"":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider.tokens
    uid: b65b03bc-d582-4ebb-9a34-af1a879ad0b3
  spec:
    policyName: provider.tokens
    validationActions:
    - Deny
