authentication.liqo.io/identities/liqo-tenant-datacentre/controlplane-datacentre:
  apiVersion: authentication.liqo.io/v1beta1
  kind: Identity
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    labels:
      liqo.io/remote-cluster-id: datacentre
    managedFields: |
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:liqo.io/remote-cluster-id":{}}},"f:spec":{".":{},"f:authParams":{".":{},"f:apiServer":{},"f:ca":{},"f:signedCRT":{}},"f:clusterID":{},"f:namespace":{},"f:type":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:kubeconfigSecretRef":{".":{},"f:name":{}}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:29Z"}
    name: controlplane-datacentre
    namespace: liqo-tenant-datacentre
    uid: 38f016c3-b740-4821-bd24-b5ee709b7e87
  spec:
    authParams:
      apiServer: "%{edge.url}"
      ca: "%{edge.ca|base64}"
      signedCRT: "%{certificate:laptop|base64}"
    clusterID: datacentre
    namespace: liqo-tenant-laptop
    type: ControlPlane
  status:
    kubeconfigSecretRef:
      name: kubeconfig-controlplane-datacentre
authentication.liqo.io/identities/liqo-tenant-datacentre/resourceslice-batch:
  apiVersion: authentication.liqo.io/v1beta1
  kind: Identity
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    labels:
      liqo.io/remote-cluster-id: datacentre
      liqo.io/resourceslice-name: batch
    managedFields: |
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:liqo.io/remote-cluster-id":{},"f:liqo.io/resourceslice-name":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"ad566e62-6249-44f4-b2c8-fa3d31a276b3\"}":{}}},"f:spec":{".":{},"f:authParams":{".":{},"f:apiServer":{},"f:ca":{},"f:signedCRT":{}},"f:clusterID":{},"f:namespace":{},"f:type":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:kubeconfigSecretRef":{".":{},"f:name":{}}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:29Z"}
    name: resourceslice-batch
    namespace: liqo-tenant-datacentre
    ownerReferences:
    - apiVersion: authentication.liqo.io/v1beta1
      controller: true
      kind: ResourceSlice
      name: batch
      uid: ad566e62-6249-44f4-b2c8-fa3d31a276b3
    uid: bb4e6e20-a6ba-45a9-8322-b7771f104ada
  spec:
    authParams:
      apiServer: "%{edge.url}"
      ca: "%{edge.ca|base64}"
      signedCRT: "%{certificate:batch-5eec0dc419aa|base64}"
    clusterID: datacentre
    namespace: slice-batch-5eec0dc419aa
    type: ResourceSlice
  status:
    kubeconfigSecretRef:
      name: kubeconfig-resourceslice-batch
authentication.liqo.io/renews/liqo-tenant-datacentre/controlplane-datacentre:
  apiVersion: authentication.liqo.io/v1beta1
  kind: Renew
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    labels:
      liqo.io/remote-cluster-id: datacentre
      liqo.io/remoteID: datacentre
      liqo.io/replication: "true"
    managedFields: |
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:liqo.io/remote-cluster-id":{},"f:liqo.io/remoteID":{},"f:liqo.io/replication":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"38f016c3-b740-4821-bd24-b5ee709b7e87\"}":{}}},"f:spec":{".":{},"f:consumerClusterID":{},"f:identityType":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:authParams":{".":{},"f:apiServer":{},"f:ca":{},"f:signedCRT":{}}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:29Z"}
    name: controlplane-datacentre
    namespace: liqo-tenant-datacentre
    ownerReferences:
    - apiVersion: authentication.liqo.io/v1beta1
      controller: true
      kind: Identity
      name: controlplane-datacentre
      uid: 38f016c3-b740-4821-bd24-b5ee709b7e87
    uid: af89d0fd-3aa9-4fef-851d-e29217b67e9e
  spec:
    consumerClusterID: laptop
    identityType: ControlPlane
  status:
    authParams:
      apiServer: "%{edge.url}"
      ca: "%{edge.ca|base64}"
      signedCRT: "%{certificate:laptop|base64}"
authentication.liqo.io/resourceslices/liqo-tenant-datacentre/batch:
  apiVersion: authentication.liqo.io/v1beta1
  kind: ResourceSlice
  metadata:
    annotations:
      lanyard.dev/requested-with: 67b34a2f88eaabcf94e342d27e147427
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 2
    labels:
      liqo.io/remote-cluster-id: datacentre
      liqo.io/remoteID: datacentre
      liqo.io/replication: "true"
    managedFields: |
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/requested-with":{}}},"f:spec":{"f:consumerClusterID":{},"f:csr":{},"f:providerClusterID":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:authParams":{".":{},"f:apiServer":{},"f:ca":{},"f:signedCRT":{}},"f:conditions":{},"f:nodeLabels":{".":{},"f:lanyard.dev/namespace":{}},"f:resources":{".":{},"f:cpu":{},"f:ephemeral-storage":{},"f:memory":{},"f:pods":{}}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:29Z"}
    name: batch
    namespace: liqo-tenant-datacentre
    uid: ad566e62-6249-44f4-b2c8-fa3d31a276b3
  spec:
    consumerClusterID: laptop
    csr: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHdE1HRUNBUUF3TGpFUE1BMEdBMVVFQ2hNR2JHRndkRzl3TVJzd0dRWURWUVFERXhKaVlYUmphQzAxWldWagpNR1JqTkRFNVlXRXdLakFGQmdNclpYQURJUUFNZzdkbUVabFFWbk94SjdKRlJhTTBrd2JGU0tnZVlGbUFSY2VFCmtzMjZtS0FBTUFVR0F5dGxjQU5CQUh0T1JiRDR5eHo0U2pNdE1aYWJaelJORDVLcWppcitXMFRzUUpOcXZiZmcKUnZFTm1Hbnk2ZEJrUEdxeWtrZGVMbUF0eDA5bmVRNW1LeUI0STFYbnRnTT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
    providerClusterID: datacentre
    resources:
      cpu: "2"
      memory: 4Gi
      pods: "20"
  status:
    authParams:
      apiServer: "%{edge.url}"
      ca: "%{edge.ca|base64}"
      signedCRT: "%{certificate:batch-5eec0dc419aa|base64}"
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:29Z"
      message: the certificate is issued
      reason: ResourceSliceAuthenticationAccepted
      status: Accepted
      type: Authentication
    - lastTransitionTime: "2026-12-30T04:21:29Z"
      message: its namespace is slice-batch-5eec0dc419aa
      reason: ResourceSliceResourcesAccepted
      status: Accepted
      type: Resources
    nodeLabels:
      lanyard.dev/namespace: slice-batch-5eec0dc419aa
    resources:
      cpu: "2"
      ephemeral-storage: 20Gi
      memory: 4Gi
      pods: "20"
config.porch.kpt.dev/packagevariants/team-a/all-edge-web:
  apiVersion: config.porch.kpt.dev/v1alpha1
  kind: PackageVariant
  metadata:
    creationTimestamp: "2026-12-30T04:21:30Z"
    finalizers:
    - config.porch.kpt.dev/packagevariants
    generation: 1
    labels:
      config.porch.kpt.dev/packagevariantset: 87c1e93e-f14d-47fa-8ef8-292aa39d7d44
    managedFields: |
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"config.porch.kpt.dev/packagevariants\"":{}},"f:labels":{".":{},"f:config.porch.kpt.dev/packagevariantset":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"87c1e93e-f14d-47fa-8ef8-292aa39d7d44\"}":{}}},"f:spec":{".":{},"f:downstream":{".":{},"f:package":{},"f:repo":{}},"f:injectors":{},"f:upstream":{".":{},"f:package":{},"f:repo":{},"f:revision":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:30Z"}
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{},"f:downstream":{".":{},"f:branch":{},"f:namespace":{},"f:package":{},"f:repo":{},"f:url":{}},"f:downstreamTargets":{},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:30Z"}
    name: all-edge-web
    namespace: team-a
    ownerReferences:
    - apiVersion: config.porch.kpt.dev/v1alpha2
      controller: true
      kind: PackageVariantSet
      name: all
      uid: 87c1e93e-f14d-47fa-8ef8-292aa39d7d44
    uid: f80faaac-fea7-486c-b15e-0e8ee21973bb
  spec:
    downstream:
      package: web
      repo: edge
    injectors:
    - kind: ConfigMap
      name: steady
    upstream:
      package: web
      repo: blueprints
      revision: 1
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the spec is valid
      observedGeneration: 1
      reason: Valid
      status: "False"
      type: Stalled
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the package is at drafts/web/packagevariant-1
      observedGeneration: 1
      reason: NoErrors
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: no readiness gate holds the package
      observedGeneration: 1
      reason: GatesMet
      status: "True"
      type: GatesMet
    downstream:
      branch: main
      namespace: team-a
      package: web
      repo: edge
      url: "%{git.url}/sites.git"
    downstreamTargets:
    - commit: "%{commit:refs/heads/drafts/web/packagevariant-1}"
      lifecycle: Draft
      name: edge.web.packagevariant-1
      ref: refs/heads/drafts/web/packagevariant-1
    observedGeneration: 1
config.porch.kpt.dev/packagevariants/team-a/drafted:
  apiVersion: config.porch.kpt.dev/v1alpha1
  kind: PackageVariant
  metadata:
    creationTimestamp: "2026-12-30T04:21:30Z"
    finalizers:
    - config.porch.kpt.dev/packagevariants
    generation: 1
    managedFields: |
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"config.porch.kpt.dev/packagevariants\"":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:30Z"}
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{},"f:downstream":{".":{},"f:branch":{},"f:namespace":{},"f:package":{},"f:repo":{},"f:url":{}},"f:downstreamTargets":{},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:30Z"}
    name: drafted
    namespace: team-a
    uid: ca15f866-aa35-4635-9eef-88eae6efd2ce
  spec:
    downstream:
      package: drafted
      repo: edge
    injectors:
    - kind: ConfigMap
      name: moving
    upstream:
      package: web
      repo: blueprints
      revision: 1
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the spec is valid
      observedGeneration: 1
      reason: Valid
      status: "False"
      type: Stalled
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the package is at drafts/drafted/packagevariant-1
      observedGeneration: 1
      reason: NoErrors
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: no readiness gate holds the package
      observedGeneration: 1
      reason: GatesMet
      status: "True"
      type: GatesMet
    downstream:
      branch: main
      namespace: team-a
      package: drafted
      repo: edge
      url: "%{git.url}/sites.git"
    downstreamTargets:
    - commit: "%{commit:refs/heads/drafts/drafted/packagevariant-1}"
      lifecycle: Draft
      name: edge.drafted.packagevariant-1
      ref: refs/heads/drafts/drafted/packagevariant-1
    observedGeneration: 1
config.porch.kpt.dev/packagevariants/team-a/proposed:
  apiVersion: config.porch.kpt.dev/v1alpha1
  kind: PackageVariant
  metadata:
    creationTimestamp: "2026-12-30T04:21:30Z"
    finalizers:
    - config.porch.kpt.dev/packagevariants
    generation: 1
    managedFields: |
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"config.porch.kpt.dev/packagevariants\"":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:30Z"}
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{},"f:downstream":{".":{},"f:branch":{},"f:namespace":{},"f:package":{},"f:repo":{},"f:url":{}},"f:downstreamTargets":{},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:32Z"}
    name: proposed
    namespace: team-a
    uid: 59157c4e-167a-424c-af65-bca74bdfad68
  spec:
    downstream:
      package: proposed
      repo: edge
    injectors:
    - kind: ConfigMap
      name: steady
    upstream:
      package: web
      repo: blueprints
      revision: 1
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the spec is valid
      observedGeneration: 1
      reason: Valid
      status: "False"
      type: Stalled
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the package is at proposed/proposed/packagevariant-1
      observedGeneration: 1
      reason: NoErrors
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: no readiness gate holds the package
      observedGeneration: 1
      reason: GatesMet
      status: "True"
      type: GatesMet
    downstream:
      branch: main
      namespace: team-a
      package: proposed
      repo: edge
      url: "%{git.url}/sites.git"
    downstreamTargets:
    - commit: "%{commit:refs/heads/proposed/proposed/packagevariant-1}"
      lifecycle: Proposed
      name: edge.proposed.packagevariant-1
      ref: refs/heads/proposed/proposed/packagevariant-1
    observedGeneration: 1
config.porch.kpt.dev/packagevariants/team-a/published:
  apiVersion: config.porch.kpt.dev/v1alpha1
  kind: PackageVariant
  metadata:
    creationTimestamp: "2026-12-30T04:21:30Z"
    finalizers:
    - config.porch.kpt.dev/packagevariants
    generation: 1
    managedFields: |
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"config.porch.kpt.dev/packagevariants\"":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:30Z"}
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{},"f:downstream":{".":{},"f:branch":{},"f:namespace":{},"f:package":{},"f:repo":{},"f:url":{}},"f:downstreamTargets":{},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:30Z"}
    name: published
    namespace: team-a
    uid: bf62b978-70a8-459b-bcf1-a889744f6250
  spec:
    annotations:
      approval.nephio.org/policy: always
    downstream:
      package: published
      repo: edge
    injectors:
    - kind: ConfigMap
      name: steady
    upstream:
      package: web
      repo: blueprints
      revision: 1
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the spec is valid
      observedGeneration: 1
      reason: Valid
      status: "False"
      type: Stalled
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the package is at published/v1
      observedGeneration: 1
      reason: NoErrors
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: no readiness gate holds the package
      observedGeneration: 1
      reason: GatesMet
      status: "True"
      type: GatesMet
    downstream:
      branch: main
      namespace: team-a
      package: published
      repo: edge
      url: "%{git.url}/sites.git"
    downstreamTargets:
    - commit: "%{commit:refs/heads/main}"
      lifecycle: Published
      name: edge.published.packagevariant-1
      ref: refs/tags/published/v1
    observedGeneration: 1
config.porch.kpt.dev/packagevariantsets/team-a/all:
  apiVersion: config.porch.kpt.dev/v1alpha2
  kind: PackageVariantSet
  metadata:
    creationTimestamp: "2026-12-30T04:21:30Z"
    generation: 1
    managedFields: |
      {"apiVersion":"config.porch.kpt.dev/v1alpha2","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{},"f:observedGeneration":{},"f:variants":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:30Z"}
    name: all
    namespace: team-a
    uid: 87c1e93e-f14d-47fa-8ef8-292aa39d7d44
  spec:
    targets:
    - repositories:
      - name: edge
      template:
        injectors:
        - kind: ConfigMap
          name: steady
    upstream:
      package: web
      repo: blueprints
      revision: 1
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the spec is valid
      observedGeneration: 1
      reason: Valid
      status: "False"
      type: Stalled
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: each target has its variant
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Ready
    observedGeneration: 1
    variants: 1
config.porch.kpt.dev/repositories/team-a/blueprints:
  apiVersion: config.porch.kpt.dev/v1alpha1
  kind: Repository
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    managedFields: |
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{},"f:gitCommitHash":{},"f:lastFullSyncTime":{},"f:observedGeneration":{},"f:packageCount":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:30Z"}
    name: blueprints
    namespace: team-a
    uid: f648ef0b-92db-4d65-9baf-f30f15f6dd8d
  spec:
    deployment: false
    git:
      branch: main
      repo: "%{git.url}/blueprints.git"
      secretRef:
        name: git
    type: git
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the repository can be read
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    gitCommitHash: 29059c73e4aabc41dfffcb279ca3e3758c5ddbc7
    lastFullSyncTime: "2026-12-30T04:21:30Z"
    observedGeneration: 1
    packageCount: 1
config.porch.kpt.dev/repositories/team-a/edge:
  apiVersion: config.porch.kpt.dev/v1alpha1
  kind: Repository
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    managedFields: |
      {"apiVersion":"config.porch.kpt.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{},"f:gitCommitHash":{},"f:lastFullSyncTime":{},"f:observedGeneration":{},"f:packageCount":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:30Z"}
    name: edge
    namespace: team-a
    uid: 20fde87d-1e7b-4bdd-8d26-559b70431677
  spec:
    deployment: true
    git:
      branch: main
      repo: "%{git.url}/sites.git"
      secretRef:
        name: git
    type: git
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:30Z"
      message: the repository can be read
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    gitCommitHash: "%{commit:refs/heads/main}"
    lastFullSyncTime: "2026-12-30T04:21:30Z"
    observedGeneration: 1
    packageCount: 1
configmaps/lanyard-system/liqo-clusterid-configmap:
  apiVersion: v1
  data:
    CLUSTER_ID: laptop
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      app.kubernetes.io/name: clusterid-configmap
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:CLUSTER_ID":{}},"f:metadata":{"f:labels":{".":{},"f:app.kubernetes.io/name":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:25Z"}
    name: liqo-clusterid-configmap
    namespace: lanyard-system
    uid: 9460a0e7-ba2e-47d2-aa09-225b310854b7
configmaps/liqo-tenant-datacentre/lanyard-replicated:
  apiVersion: v1
  data:
    renews: |
      controlplane-datacentre
    resourceslices: |
      batch
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      lanyard.dev/replicated: "true"
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:renews":{},"f:resourceslices":{}},"f:metadata":{"f:labels":{".":{},"f:lanyard.dev/replicated":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: lanyard-replicated
    namespace: liqo-tenant-datacentre
    uid: 83eac384-eadb-4d9b-968e-e1e992ed3530
configmaps/team-a/moving:
  apiVersion: v1
  data:
    region: north
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    managedFields: ""
    name: moving
    namespace: team-a
    uid: fa03d52f-5fac-4960-9157-ccb88e811e60
configmaps/team-a/steady:
  apiVersion: v1
  data:
    region: north
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-30T04:21:30Z"
    managedFields: ""
    name: steady
    namespace: team-a
    uid: 6b119ba5-8e95-425c-b12a-846b9bdc5bd4
deployments/lanyard-system/lanyard:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-30T04:21:23Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"apps/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}},"f:spec":{"f:replicas":{},"f:selector":{},"f:template":{"f:metadata":{"f:labels":{"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{}}},"f:spec":{"f:containers":{"k:{\"name\":\"lanyard\"}":{".":{},"f:args":{},"f:env":{"k:{\"name\":\"AUTO_RESTART\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"POLLING_INTERVAL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"WATCH_NAMESPACE\"}":{".":{},"f:name":{},"f:value":{}}},"f:image":{},"f:livenessProbe":{"f:httpGet":{"f:path":{},"f:port":{}},"f:timeoutSeconds":{}},"f:name":{},"f:ports":{"k:{\"containerPort\":8081,\"protocol\":\"TCP\"}":{".":{},"f:containerPort":{},"f:name":{}}},"f:readinessProbe":{"f:httpGet":{"f:path":{},"f:port":{}},"f:timeoutSeconds":{}},"f:resources":{"f:requests":{"f:cpu":{},"f:memory":{}}},"f:securityContext":{"f:allowPrivilegeEscalation":{},"f:capabilities":{"f:drop":{}},"f:readOnlyRootFilesystem":{}},"f:volumeMounts":{"k:{\"mountPath\":\"/tmp\"}":{".":{},"f:mountPath":{},"f:name":{}}}}},"f:securityContext":{"f:runAsGroup":{},"f:runAsNonRoot":{},"f:runAsUser":{},"f:seccompProfile":{"f:type":{}}},"f:serviceAccountName":{},"f:volumes":{"k:{\"name\":\"tmp\"}":{".":{},"f:emptyDir":{},"f:name":{}}}}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:23Z"}
    name: lanyard
    namespace: lanyard-system
    uid: 4d2aa10d-fcd2-408e-82d6-5238e233cb15
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app.kubernetes.io/name: lanyard
        lanyard.dev/install: lanyard
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app.kubernetes.io/name: lanyard
          lanyard.dev/install: lanyard
      spec:
        containers:
        - args:
          - run
          - --leader-elect
          - --admin-address=:8081
          - --name=lanyard
          - --namespace=lanyard-system
          - --modules=secrets,access,peering-consumer,packages
          - --rbac-scope=auto
          - --inventory-namespaces=fleet
          - --delegate-accounts=lanyard-delegate
          - --token-audiences=vault
          - >-
            --injectable-kinds=clusterprofiles.multicluster.x-k8s.io,configmaps,workloadclusters.infra.nephio.org
          - --log-level=info
          - --key-type=ed25519
          - --slice-defaults=cpu=4,memory=8Gi,pods=110,ephemeral-storage=20Gi
          - --certificate-lifetime=30d
          - --cluster-id=laptop
          - --repository-interval=30s
          env:
          - name: WATCH_NAMESPACE
            value: liqo-tenant-datacentre,team-a,team-b
          - name: POLLING_INTERVAL
            value: "600"
          - name: AUTO_RESTART
            value: "false"
          image: registry.example/lanyard:1
          imagePullPolicy: IfNotPresent
          livenessProbe:
            failureThreshold: 3
            httpGet:
              path: /healthz
              port: admin
              scheme: HTTP
            periodSeconds: 10
            successThreshold: 1
            timeoutSeconds: 5
          name: lanyard
          ports:
          - containerPort: 8081
            name: admin
            protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /readyz
              port: admin
              scheme: HTTP
            periodSeconds: 10
            successThreshold: 1
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          volumeMounts:
          - mountPath: /tmp
            name: tmp
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext:
          runAsGroup: 65532
          runAsNonRoot: true
          runAsUser: 65532
          seccompProfile:
            type: RuntimeDefault
        serviceAccount: lanyard
        serviceAccountName: lanyard
        terminationGracePeriodSeconds: 30
        volumes:
        - emptyDir: {}
          name: tmp
  status: {}
deployments/team-a/app:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      lanyard.dev/auto-restart: "true"
      lanyard.dev/restarted-for: 1798604487-c5034ad595e19b46
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 2
    managedFields: |
      {"apiVersion":"apps/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:lanyard.dev/restarted-for":{}}},"f:spec":{"f:template":{"f:metadata":{"f:annotations":{".":{},"f:operator.1password.io/last-restarted":{}}}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:28Z"}
    name: app
    namespace: team-a
    uid: 032ffd3a-dfe6-4f01-ae54-2bbbfdf92c28
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: a
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        annotations:
          operator.1password.io/last-restarted: "2026-12-30T04:21:28.542559368Z"
        labels:
          app: a
      spec:
        containers:
        - envFrom:
          - secretRef:
              name: db
          image: app
          imagePullPolicy: Always
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
deployments/team-a/asking:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      operator.1password.io/item-name: asked
      operator.1password.io/item-path: vaults/teamteamteamteamteamteam00/items/db
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: ""
    name: asking
    namespace: team-a
    uid: 82e6b0a0-f67a-40f9-8652-84153a74384f
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: a
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: a
      spec:
        containers:
        - image: app
          imagePullPolicy: Always
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
deployments/team-a/held:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      lanyard.dev/auto-restart: "true"
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: ""
    name: held
    namespace: team-a
    uid: eb34b2a0-ee4e-40d3-8a5f-508688000963
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: a
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: a
      spec:
        containers:
        - envFrom:
          - secretRef:
              name: db
          image: app
          imagePullPolicy: Always
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
gateway.networking.k8s.io/referencegrants/fleet/team-a:
  apiVersion: gateway.networking.k8s.io/v1beta1
  kind: ReferenceGrant
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: ""
    name: team-a
    namespace: fleet
    uid: 2e6d5773-4a12-4cf7-a04b-4d43c19f6add
  spec:
    from:
    - group: lanyard.dev
      kind: SyncedSecret
      namespace: team-a
    to:
    - group: multicluster.x-k8s.io
      kind: ClusterProfile
lanyard.dev/deliveryrecords/lanyard-system/team-a.db:
  apiVersion: lanyard.dev/v1alpha1
  kind: DeliveryRecord
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{".":{},"f:copies":{},"f:deletionPolicy":{},"f:epoch":{},"f:syncedSecret":{".":{},"f:name":{},"f:namespace":{},"f:uid":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:26Z"}
    name: team-a.db
    namespace: lanyard-system
    uid: afb691d0-9ba6-4cd3-b2f6-4aeae5fbfe20
  spec:
    copies:
    - cluster: edge
      inventory: fleet
      secret: db
    deletionPolicy: Delete
    epoch: 1
    syncedSecret:
      name: db
      namespace: team-a
      uid: a363d667-960e-4d51-bb51-255a0b4dbbfd
lanyard.dev/deliveryrecords/lanyard-system/team-a.retired:
  apiVersion: lanyard.dev/v1alpha1
  kind: DeliveryRecord
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{".":{},"f:copies":{},"f:deletionPolicy":{},"f:epoch":{},"f:syncedSecret":{".":{},"f:name":{},"f:namespace":{},"f:uid":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:26Z"}
    name: team-a.retired
    namespace: lanyard-system
    uid: c12b3346-c845-4b19-bb89-75c5db70d126
  spec:
    copies:
    - cluster: edge
      inventory: fleet
      secret: retired
    deletionPolicy: Delete
    epoch: 1
    syncedSecret:
      name: retired
      namespace: team-a
      uid: b7a03e15-c31e-4dfe-8fb2-7d024be40c64
lanyard.dev/deliveryrecords/lanyard-system/team-a.steady:
  apiVersion: lanyard.dev/v1alpha1
  kind: DeliveryRecord
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{".":{},"f:copies":{},"f:deletionPolicy":{},"f:epoch":{},"f:syncedSecret":{".":{},"f:name":{},"f:namespace":{},"f:uid":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:26Z"}
    name: team-a.steady
    namespace: lanyard-system
    uid: 865e7f95-7a70-40e8-9c60-42fc02825c71
  spec:
    copies:
    - cluster: edge
      inventory: fleet
      secret: steady
    deletionPolicy: Delete
    epoch: 1
    syncedSecret:
      name: steady
      namespace: team-a
      uid: e6fe0715-6fbf-4cf1-ab76-6304cd53f625
lanyard.dev/secretsources/team-a/vault:
  apiVersion: lanyard.dev/v1alpha1
  kind: SecretSource
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:26Z"}
    name: vault
    namespace: team-a
    uid: 1627fd4d-6efb-4db4-8316-a3867b786d47
  spec:
    refreshInterval: 1s
    vault:
      address: "%{vault.url}"
      auth:
        tokenSecretRef:
          name: vault-token
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: the vault answers and accepts the credential
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    observedGeneration: 1
lanyard.dev/secretsources/team-b/vault:
  apiVersion: lanyard.dev/v1alpha1
  kind: SecretSource
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:26Z"}
    name: vault
    namespace: team-b
    uid: 49150cea-44c7-49d6-9cd3-e2e41a561077
  spec:
    refreshInterval: 1s
    vault:
      address: "%{vault.url}"
      auth:
        tokenSecretRef:
          name: vault-token
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: the vault answers and accepts the credential
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    observedGeneration: 1
lanyard.dev/syncedsecrets/team-a/db:
  apiVersion: lanyard.dev/v1alpha1
  kind: SyncedSecret
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:clusters":{".":{},"f:current":{},"f:selected":{}},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:deletionPolicy":{},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:26Z"}
    name: db
    namespace: team-a
    uid: a363d667-960e-4d51-bb51-255a0b4dbbfd
  spec:
    clusters:
      namespace: fleet
      selector:
        matchLabels:
          env: prod
    from:
    - path: db
      sourceRef:
        name: vault
  status:
    clusters:
      current: 1
      selected: 1
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: current on the hub and 1 cluster
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Ready
    deletionPolicy: Delete
    observedGeneration: 1
lanyard.dev/syncedsecrets/team-a/retired:
  apiVersion: lanyard.dev/v1alpha1
  kind: SyncedSecret
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:clusters":{".":{},"f:current":{},"f:selected":{}},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:deletionPolicy":{},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:26Z"}
    name: retired
    namespace: team-a
    uid: b7a03e15-c31e-4dfe-8fb2-7d024be40c64
  spec:
    clusters:
      namespace: fleet
      selector:
        matchLabels:
          env: prod
    from:
    - path: steady
      sourceRef:
        name: vault
  status:
    clusters:
      current: 1
      selected: 1
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: current on the hub and 1 cluster
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Ready
    deletionPolicy: Delete
    observedGeneration: 1
lanyard.dev/syncedsecrets/team-a/steady:
  apiVersion: lanyard.dev/v1alpha1
  kind: SyncedSecret
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:clusters":{".":{},"f:current":{},"f:selected":{}},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:deletionPolicy":{},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:26Z"}
    name: steady
    namespace: team-a
    uid: e6fe0715-6fbf-4cf1-ab76-6304cd53f625
  spec:
    clusters:
      namespace: fleet
      selector:
        matchLabels:
          env: prod
    from:
    - path: steady
      sourceRef:
        name: vault
    target:
      annotations:
        team: a
      labels:
        tier: gold
  status:
    clusters:
      current: 1
      selected: 1
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: current on the hub and 1 cluster
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Ready
    deletionPolicy: Delete
    observedGeneration: 1
lanyard.dev/syncedsecrets/team-b/db:
  apiVersion: lanyard.dev/v1alpha1
  kind: SyncedSecret
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"lanyard.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:clusters":{".":{},"f:current":{},"f:selected":{}},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:deletionPolicy":{},"f:observedGeneration":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:26Z"}
    name: db
    namespace: team-b
    uid: 05e1f372-12bb-4cfc-91e7-5fb4ea1f922c
  spec:
    clusters:
      namespace: fleet
      selector:
        matchLabels:
          env: prod
    from:
    - path: db
      sourceRef:
        name: vault
  status:
    clusters:
      current: 0
      selected: 0
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: "no grant allows this reference; namespace fleet needs a ReferenceGrant with from: [{group: \"lanyard.dev\", kind: SyncedSecret, namespace: team-b}] and to: [{group: \"multicluster.x-k8s.io\", kind: ClusterProfile}]"
      observedGeneration: 1
      reason: RefNotPermitted
      status: "False"
      type: Ready
    deletionPolicy: Delete
    observedGeneration: 1
multicluster.x-k8s.io/clusterprofiles/fleet/datacentre:
  apiVersion: multicluster.x-k8s.io/v1alpha1
  kind: ClusterProfile
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    labels:
      liqo.io/remote-cluster-id: datacentre
      x-k8s.io/cluster-manager: lanyard-peering
    managedFields: |
      {"apiVersion":"multicluster.x-k8s.io/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:liqo.io/remote-cluster-id":{},"f:x-k8s.io/cluster-manager":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"9647759e-dee7-41bb-b7ae-5064d3437ac1\"}":{}}},"f:spec":{".":{},"f:clusterManager":{".":{},"f:name":{}},"f:displayName":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
      {"apiVersion":"multicluster.x-k8s.io/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{".":{},"k:{\"type\":\"ControlPlaneHealthy\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:version":{".":{},"f:kubernetes":{}}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:29Z"}
    name: datacentre
    namespace: fleet
    ownerReferences:
    - apiVersion: v1
      controller: true
      kind: Namespace
      name: liqo-tenant-datacentre
      uid: 9647759e-dee7-41bb-b7ae-5064d3437ac1
    uid: 2ebc759c-3b36-4804-aa99-34967211f6ff
  spec:
    clusterManager:
      name: lanyard-peering
    displayName: datacentre
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:29Z"
      message: the API server is ready and accepts the credential
      observedGeneration: 1
      reason: Healthy
      status: "True"
      type: ControlPlaneHealthy
    version:
      kubernetes: v1.34.3
multicluster.x-k8s.io/clusterprofiles/fleet/edge:
  apiVersion: multicluster.x-k8s.io/v1alpha1
  kind: ClusterProfile
  metadata:
    annotations:
      lanyard.dev/added-by: lanyard-system/lanyard
      lanyard.dev/published-labels: env=prod
    creationTimestamp: "2026-12-30T04:21:25Z"
    generation: 1
    labels:
      env: prod
      x-k8s.io/cluster-manager: lanyard
    managedFields: |
      {"apiVersion":"multicluster.x-k8s.io/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:lanyard.dev/added-by":{}},"f:labels":{"f:env":{},"f:x-k8s.io/cluster-manager":{}}},"f:spec":{"f:clusterManager":{"f:name":{}},"f:displayName":{}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
      {"apiVersion":"multicluster.x-k8s.io/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:lanyard.dev/published-labels":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:25Z"}
      {"apiVersion":"multicluster.x-k8s.io/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:accessProviders":{".":{},"k:{\"name\":\"secretreader\"}":{".":{},"f:cluster":{".":{},"f:certificate-authority-data":{},"f:extensions":{},"f:server":{}},"f:name":{}}},"f:conditions":{".":{},"k:{\"type\":\"ControlPlaneHealthy\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"CredentialRenewed\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:version":{".":{},"f:kubernetes":{}}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:26Z"}
    name: edge
    namespace: fleet
    uid: f7c96a30-f88c-4a50-88ee-ecaff34278e4
  spec:
    clusterManager:
      name: lanyard
    displayName: edge
  status:
    accessProviders:
    - cluster:
        certificate-authority-data: "%{edge.ca|base64}"
        extensions:
        - extension:
            clusterName: cluster.fleet.edge
          name: client.authentication.k8s.io/exec
        server: "%{edge.url}"
      name: secretreader
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: the API server is ready and accepts the credential
      observedGeneration: 1
      reason: Healthy
      status: "True"
      type: ControlPlaneHealthy
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: the token is not due for renewal
      observedGeneration: 1
      reason: OnSchedule
      status: "True"
      type: CredentialRenewed
    version:
      kubernetes: v1.34.3
namespaces/fleet:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:21Z"
    labels:
      kubernetes.io/metadata.name: fleet
    name: fleet
    uid: 7bed1e11-e28c-4301-b5b2-be36434b2c26
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/kube-system:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:17Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    managedFields: ""
    name: kube-system
    uid: faa9540f-9871-4566-a877-7f1d76a40565
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/lanyard-system:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      kubernetes.io/metadata.name: lanyard-system
    name: lanyard-system
    uid: 4df2fb4c-1911-4f2e-bb27-8dee7fbe02a3
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/liqo-tenant-datacentre:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:21Z"
    labels:
      kubernetes.io/metadata.name: liqo-tenant-datacentre
      liqo.io/remote-cluster-id: datacentre
      liqo.io/tenant-namespace: "true"
    managedFields: ""
    name: liqo-tenant-datacentre
    uid: 9647759e-dee7-41bb-b7ae-5064d3437ac1
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/team-a:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:21Z"
    labels:
      kubernetes.io/metadata.name: team-a
    name: team-a
    uid: 8d1d621e-74f5-4e6b-8665-c087734903e9
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/team-b:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:21Z"
    labels:
      kubernetes.io/metadata.name: team-b
    name: team-b
    uid: 1d337e7b-f21a-4716-ba41-7faea6f39a62
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
onepassword.com/onepassworditems/team-a/item:
  apiVersion: onepassword.com/v1
  kind: OnePasswordItem
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 1
    managedFields: |
      {"apiVersion":"onepassword.com/v1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:conditions":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:26Z"}
    name: item
    namespace: team-a
    uid: 66403238-1e36-40fa-b348-314ee694e7b4
  spec:
    itemPath: vaults/teamteamteamteamteamteam00/items/db
  status:
    conditions:
    - lastTransitionTime: "2026-12-30T04:21:26Z"
      message: the Secret is current
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Ready
secrets/lanyard-system/authentication-keys:
  apiVersion: v1
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:privateKey":{},"f:publicKey":{}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:25Z"}
    name: authentication-keys
    namespace: lanyard-system
    uid: 9cfeb042-27a6-468d-a0b1-7187d9cc4900
  stringData:
    privateKey: |
      -----BEGIN PRIVATE KEY-----
      MC4CAQAwBQYDK2VwBCIEIBBkqel51rdaFFkYpN86ew/CTrMpqM3y9u0BjGaivkvB
      -----END PRIVATE KEY-----
    publicKey: |
      -----BEGIN PUBLIC KEY-----
      MCowBQYDK2VwAyEADIO3ZhGZUFZzsSeyRUWjNJMGxUioHmBZgEXHhJLNupg=
      -----END PUBLIC KEY-----
  type: Opaque
secrets/lanyard-system/cluster.fleet.edge:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/account: lanyard.faa9540f-9871-4566-a877-7f1d76a40565
      lanyard.dev/added-by: lanyard-system/lanyard
      lanyard.dev/allow-restarts: "true"
      lanyard.dev/ca-sha256: "%{edge.ca|sha256}"
      lanyard.dev/cluster-id: 93ee59dc-d516-44ef-8879-1d9d12ff946b
      lanyard.dev/expires: "%{now+2591961s}Z"
      lanyard.dev/namespaces: team-a,team-b
      lanyard.dev/renew-at: "%{now+86361s}Z"
      lanyard.dev/server: "%{edge.url}"
      lanyard.dev/token-lifetime: 2592000s
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      env: prod
      lanyard.dev/cluster: edge
      lanyard.dev/inventory: fleet
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:ca.crt":{},"f:token":{}},"f:metadata":{"f:annotations":{"f:lanyard.dev/account":{},"f:lanyard.dev/added-by":{},"f:lanyard.dev/allow-restarts":{},"f:lanyard.dev/ca-sha256":{},"f:lanyard.dev/cluster-id":{},"f:lanyard.dev/expires":{},"f:lanyard.dev/namespaces":{},"f:lanyard.dev/renew-at":{},"f:lanyard.dev/server":{},"f:lanyard.dev/token-lifetime":{}},"f:labels":{"f:env":{},"f:lanyard.dev/cluster":{},"f:lanyard.dev/inventory":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: cluster.fleet.edge
    namespace: lanyard-system
    uid: b415ea64-2a36-4b27-afd5-2732f7a3414b
  stringData:
    ca.crt: "%{edge.ca}"
    token: "%{token:lanyard-access:lanyard.faa9540f-9871-4566-a877-7f1d76a40565}"
  type: Opaque
secrets/liqo-tenant-datacentre/kubeconfig-controlplane-datacentre:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      liqo.io/remote-tenant-namespace: liqo-tenant-laptop
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      liqo.io/identity-type: ControlPlane
      liqo.io/remote-cluster-id: datacentre
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:kubeconfig":{}},"f:metadata":{"f:annotations":{".":{},"f:liqo.io/remote-tenant-namespace":{}},"f:labels":{".":{},"f:liqo.io/identity-type":{},"f:liqo.io/remote-cluster-id":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"38f016c3-b740-4821-bd24-b5ee709b7e87\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: kubeconfig-controlplane-datacentre
    namespace: liqo-tenant-datacentre
    ownerReferences:
    - apiVersion: authentication.liqo.io/v1beta1
      controller: true
      kind: Identity
      name: controlplane-datacentre
      uid: 38f016c3-b740-4821-bd24-b5ee709b7e87
    uid: 79d4048d-8d12-4c88-b948-867ebc1c2d70
  stringData:
    kubeconfig: |
      clusters:
      - name: datacentre
        cluster:
          server: %{edge.url}
          certificate-authority-data: >-
            %{edge.ca|base64}
      users:
      - name: controlplane-datacentre
        user:
          client-certificate-data: >-
            %{certificate:laptop|base64}
          client-key-data: >-
            LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1DNENBUUF3QlFZREsyVndCQ0lFSUJCa3FlbDUxcmRhRkZrWXBOODZldy9DVHJNcHFNM3k5dTBCakdhaXZrdkIKLS0tLS1FTkQgUFJJVkFURSBLRVktLS0tLQo=
      contexts:
      - name: default-context
        context:
          cluster: datacentre
          user: controlplane-datacentre
          namespace: liqo-tenant-laptop
      current-context: default-context
      kind: Config
      apiVersion: v1
  type: Opaque
secrets/liqo-tenant-datacentre/kubeconfig-resourceslice-batch:
  apiVersion: v1
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      liqo.io/identity-type: ResourceSlice
      liqo.io/remote-cluster-id: datacentre
      liqo.io/resourceslice-name: batch
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:kubeconfig":{}},"f:metadata":{"f:labels":{".":{},"f:liqo.io/identity-type":{},"f:liqo.io/remote-cluster-id":{},"f:liqo.io/resourceslice-name":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"bb4e6e20-a6ba-45a9-8322-b7771f104ada\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: kubeconfig-resourceslice-batch
    namespace: liqo-tenant-datacentre
    ownerReferences:
    - apiVersion: authentication.liqo.io/v1beta1
      controller: true
      kind: Identity
      name: resourceslice-batch
      uid: bb4e6e20-a6ba-45a9-8322-b7771f104ada
    uid: afcb70b0-e099-4bbb-a32d-0c6b7632388c
  stringData:
    kubeconfig: |
      clusters:
      - name: datacentre
        cluster:
          server: %{edge.url}
          certificate-authority-data: >-
            %{edge.ca|base64}
      users:
      - name: resourceslice-batch
        user:
          client-certificate-data: >-
            %{certificate:batch-5eec0dc419aa|base64}
          client-key-data: >-
            LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1DNENBUUF3QlFZREsyVndCQ0lFSUJCa3FlbDUxcmRhRkZrWXBOODZldy9DVHJNcHFNM3k5dTBCakdhaXZrdkIKLS0tLS1FTkQgUFJJVkFURSBLRVktLS0tLQo=
      contexts:
      - name: default-context
        context:
          cluster: datacentre
          user: resourceslice-batch
          namespace: slice-batch-5eec0dc419aa
      current-context: default-context
      kind: Config
      apiVersion: v1
  type: Opaque
secrets/liqo-tenant-datacentre/liqo-signed-nonce:
  apiVersion: v1
  data:
    signedNonce: >-
      FEOIcyiNfZRlFYQFwmLjFbzJrhKdwI/oUrYq3yVn3lUttMjsXeODLKfjeVSxzsdYd+yWjblmlq90QJZRtWhfBQ==
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-30T04:21:28Z"
    labels:
      liqo.io/remote-cluster-id: datacentre
      liqo.io/signed-nonce: "true"
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:nonce":{},"f:signedNonce":{}},"f:metadata":{"f:labels":{".":{},"f:liqo.io/remote-cluster-id":{},"f:liqo.io/signed-nonce":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:28Z"}
    name: liqo-signed-nonce
    namespace: liqo-tenant-datacentre
    uid: 49078a7d-1100-42d3-927f-8327ef07bef7
  stringData:
    nonce: >-
      uXjw/0/Fe0GaUHw84LtY7q/4R/XZE2C6RFuRFPJnxH42RA0vfMfpLfiNmze5TPbDSXoliH8oqlsxMoQ+YvQcUg==
  type: Opaque
secrets/team-a/asked:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/managed-annotations: >-
        operator.1password.io/item-name,operator.1password.io/item-path,operator.1password.io/item-version
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/Deployment/team-a/asked
      operator.1password.io/item-name: asked
      operator.1password.io/item-path: vaults/teamteamteamteamteamteam00/items/itemitemitemitemitemitem00
      operator.1password.io/item-version: "2"
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/managed-annotations":{},"f:lanyard.dev/owner":{},"f:operator.1password.io/item-name":{},"f:operator.1password.io/item-path":{},"f:operator.1password.io/item-version":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"82e6b0a0-f67a-40f9-8652-84153a74384f\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:27Z"}
    name: asked
    namespace: team-a
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: asking
      uid: 82e6b0a0-f67a-40f9-8652-84153a74384f
    uid: cf7c248c-e080-4f6e-afab-2c7453d8b4d4
  stringData:
    password: s3cr3t-marker-2
  type: Opaque
secrets/team-a/db:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/SyncedSecret/team-a/db
      lanyard.dev/restart-pending: 1798604487-c5034ad595e19b46
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/owner":{},"f:lanyard.dev/restart-pending":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"a363d667-960e-4d51-bb51-255a0b4dbbfd\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:27Z"}
    name: db
    namespace: team-a
    ownerReferences:
    - apiVersion: lanyard.dev/v1alpha1
      kind: SyncedSecret
      name: db
      uid: a363d667-960e-4d51-bb51-255a0b4dbbfd
    uid: d51b2c80-1e8b-42b0-a23d-5b99c494e183
  stringData:
    password: s3cr3t-marker-2
  type: Opaque
secrets/team-a/git:
  apiVersion: v1
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    managedFields: ""
    name: git
    namespace: team-a
    uid: 6aeeda5f-25ec-4dc2-a73f-2253683940b7
  stringData:
    password: s3cr3t-marker
    username: robot
  type: Opaque
secrets/team-a/item:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/managed-annotations: operator.1password.io/item-path,operator.1password.io/item-version
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/OnePasswordItem/team-a/item
      operator.1password.io/item-path: vaults/teamteamteamteamteamteam00/items/itemitemitemitemitemitem00
      operator.1password.io/item-version: "2"
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/managed-annotations":{},"f:lanyard.dev/owner":{},"f:operator.1password.io/item-path":{},"f:operator.1password.io/item-version":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"66403238-1e36-40fa-b348-314ee694e7b4\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:27Z"}
    name: item
    namespace: team-a
    ownerReferences:
    - apiVersion: onepassword.com/v1
      kind: OnePasswordItem
      name: item
      uid: 66403238-1e36-40fa-b348-314ee694e7b4
    uid: a077bd29-6243-4de1-8ff0-86d2285b8287
  stringData:
    password: s3cr3t-marker-2
  type: Opaque
secrets/team-a/retired:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/SyncedSecret/team-a/retired
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/owner":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"b7a03e15-c31e-4dfe-8fb2-7d024be40c64\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:26Z"}
    name: retired
    namespace: team-a
    ownerReferences:
    - apiVersion: lanyard.dev/v1alpha1
      kind: SyncedSecret
      name: retired
      uid: b7a03e15-c31e-4dfe-8fb2-7d024be40c64
    uid: 0e54e313-ae4b-4eab-8b4f-c68622932a1e
  stringData:
    password: s3cr3t-marker-0
  type: Opaque
secrets/team-a/steady:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/managed-annotations: team
      lanyard.dev/managed-labels: tier
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/SyncedSecret/team-a/steady
      team: a
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
      tier: gold
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/managed-annotations":{},"f:lanyard.dev/managed-labels":{},"f:lanyard.dev/owner":{},"f:team":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{},"f:tier":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"e6fe0715-6fbf-4cf1-ab76-6304cd53f625\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:26Z"}
    name: steady
    namespace: team-a
    ownerReferences:
    - apiVersion: lanyard.dev/v1alpha1
      kind: SyncedSecret
      name: steady
      uid: e6fe0715-6fbf-4cf1-ab76-6304cd53f625
    uid: c89cf3f7-fcfa-454f-86ca-891953a67d83
  stringData:
    password: s3cr3t-marker-0
  type: Opaque
secrets/team-a/vault-token:
  apiVersion: v1
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    managedFields: ""
    name: vault-token
    namespace: team-a
    uid: 4d266d29-821a-4f57-81b9-050f680f8876
  stringData:
    token: "%{vault.token}"
  type: Opaque
secrets/team-b/db:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/SyncedSecret/team-b/db
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/owner":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"05e1f372-12bb-4cfc-91e7-5fb4ea1f922c\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:28Z"}
    name: db
    namespace: team-b
    ownerReferences:
    - apiVersion: lanyard.dev/v1alpha1
      kind: SyncedSecret
      name: db
      uid: 05e1f372-12bb-4cfc-91e7-5fb4ea1f922c
    uid: c1da61cd-6bff-4143-8a80-fc1ef9a0bafa
  stringData:
    password: s3cr3t-marker-2
  type: Opaque
secrets/team-b/vault-token:
  apiVersion: v1
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-30T04:21:26Z"
    managedFields: ""
    name: vault-token
    namespace: team-b
    uid: cbfe63cf-5115-47f5-8f97-f79a5c3a1270
  stringData:
    token: "%{vault.token}"
  type: Opaque
serviceaccounts/lanyard-system/lanyard:
  apiVersion: v1
  kind: ServiceAccount
  metadata:
    annotations:
      lanyard.dev/delegate-accounts: lanyard-delegate
      lanyard.dev/injectable-kinds: >-
        clusterprofiles.multicluster.x-k8s.io,configmaps,workloadclusters.infra.nephio.org
      lanyard.dev/inventory-namespaces: fleet
      lanyard.dev/modules: secrets,access,peering-consumer,packages
      lanyard.dev/rbac-scope: auto
      lanyard.dev/slice-role: lanyard-slice-workloads
      lanyard.dev/token-audiences: vault
      lanyard.dev/watch-namespaces: liqo-tenant-datacentre,team-a,team-b
    creationTimestamp: "2026-12-30T04:21:22Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: lanyard
      lanyard.dev/install-namespace: lanyard-system
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:lanyard.dev/delegate-accounts":{},"f:lanyard.dev/injectable-kinds":{},"f:lanyard.dev/inventory-namespaces":{},"f:lanyard.dev/modules":{},"f:lanyard.dev/rbac-scope":{},"f:lanyard.dev/slice-role":{},"f:lanyard.dev/token-audiences":{},"f:lanyard.dev/watch-namespaces":{}},"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:22Z"}
    name: lanyard
    namespace: lanyard-system
    uid: 58232c2e-050b-49d9-ba7e-a6e0ed0c3267
