authentication.liqo.io/renews/liqo-tenant-laptop/controlplane-datacentre:
  apiVersion: authentication.liqo.io/v1beta1
  kind: Renew
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    labels:
      liqo.io/originID: laptop
      liqo.io/remote-cluster-id: laptop
      liqo.io/remoteID: datacentre
      liqo.io/replicated: "true"
      liqo.io/replication: "false"
    managedFields: |
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:liqo.io/originID":{},"f:liqo.io/remote-cluster-id":{},"f:liqo.io/remoteID":{},"f:liqo.io/replicated":{},"f:liqo.io/replication":{}}},"f:spec":{".":{},"f:consumerClusterID":{},"f:identityType":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:authParams":{".":{},"f:apiServer":{},"f:ca":{},"f:signedCRT":{}}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:29Z"}
    name: controlplane-datacentre
    namespace: liqo-tenant-laptop
    uid: ee9b4461-6ead-4890-adf7-9fc3bdf7c4ed
  spec:
    consumerClusterID: laptop
    identityType: ControlPlane
  status:
    authParams:
      apiServer: "%{edge.url}"
      ca: "%{edge.ca|base64}"
      signedCRT: "%{certificate:laptop|base64}"
authentication.liqo.io/resourceslices/liqo-tenant-laptop/batch:
  apiVersion: authentication.liqo.io/v1beta1
  kind: ResourceSlice
  metadata:
    annotations:
      lanyard.dev/requested-with: 67b34a2f88eaabcf94e342d27e147427
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    labels:
      liqo.io/originID: laptop
      liqo.io/remote-cluster-id: laptop
      liqo.io/remoteID: datacentre
      liqo.io/replicated: "true"
      liqo.io/replication: "false"
    managedFields: |
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/requested-with":{}},"f:labels":{".":{},"f:liqo.io/originID":{},"f:liqo.io/remote-cluster-id":{},"f:liqo.io/remoteID":{},"f:liqo.io/replicated":{},"f:liqo.io/replication":{}}},"f:spec":{".":{},"f:consumerClusterID":{},"f:csr":{},"f:providerClusterID":{},"f:resources":{".":{},"f:cpu":{},"f:memory":{},"f:pods":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:authParams":{".":{},"f:apiServer":{},"f:ca":{},"f:signedCRT":{}},"f:conditions":{},"f:nodeLabels":{".":{},"f:lanyard.dev/namespace":{}},"f:resources":{".":{},"f:cpu":{},"f:ephemeral-storage":{},"f:memory":{},"f:pods":{}}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:29Z"}
    name: batch
    namespace: liqo-tenant-laptop
    uid: e54b8aa4-a955-4881-b961-03f6f08e8d15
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
authentication.liqo.io/tenants/liqo-tenant-laptop/laptop:
  apiVersion: authentication.liqo.io/v1beta1
  kind: Tenant
  metadata:
    annotations:
      lanyard.dev/ceiling: cpu=8
    creationTimestamp: "2026-12-30T04:21:29Z"
    generation: 1
    labels:
      liqo.io/remote-cluster-id: laptop
    managedFields: |
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/ceiling":{}},"f:labels":{".":{},"f:liqo.io/remote-cluster-id":{}}},"f:spec":{".":{},"f:authzPolicy":{},"f:clusterID":{},"f:csr":{},"f:publicKey":{},"f:signature":{},"f:tenantCondition":{}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
      {"apiVersion":"authentication.liqo.io/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{".":{},"f:authParams":{".":{},"f:apiServer":{},"f:ca":{},"f:signedCRT":{}},"f:tenantNamespace":{}}},"manager":"lanyard","operation":"Update","subresource":"status","time":"2026-12-30T04:21:29Z"}
    name: laptop
    namespace: liqo-tenant-laptop
    uid: f2c9ed7b-6611-4979-a8ce-fa3d4ca77ec3
  spec:
    authzPolicy: KeysExchange
    clusterID: laptop
    csr: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHaU1GWUNBUUF3SXpFUU1BNEdBMVVFQ2hNSGJHbHhieTVwYnpFUE1BMEdBMVVFQXhNR2JHRndkRzl3TUNvdwpCUVlESzJWd0F5RUFESU8zWmhHWlVGWnpzU2V5UlVXak5KTUd4VWlvSG1CWmdFWEhoSkxOdXBpZ0FEQUZCZ01yClpYQURRUUJick9UeUwvdENSQW90c0hGc0hzT2xsbXI0YnZwdk1aVXBoRkc3eko2RGdKVVZRRkFPU0lFMmJ4NlYKQ214TFpTcGEraUQ4dlFMU3d4K2w3RDZRTzlFSwotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K
    publicKey: >-
      LS0tLS1CRUdJTiBQVUJMSUMgS0VZLS0tLS0KTUNvd0JRWURLMlZ3QXlFQURJTzNaaEdaVUZaenNTZXlSVVdqTkpNR3hVaW9IbUJaZ0VYSGhKTE51cGc9Ci0tLS0tRU5EIFBVQkxJQyBLRVktLS0tLQo=
    signature: >-
      FEOIcyiNfZRlFYQFwmLjFbzJrhKdwI/oUrYq3yVn3lUttMjsXeODLKfjeVSxzsdYd+yWjblmlq90QJZRtWhfBQ==
    tenantCondition: Active
  status:
    authParams:
      apiServer: "%{edge.url}"
      ca: "%{edge.ca|base64}"
      signedCRT: "%{certificate:laptop|base64}"
    tenantNamespace: liqo-tenant-laptop
configmaps/provider-system/liqo-clusterid-configmap:
  apiVersion: v1
  data:
    CLUSTER_ID: datacentre
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      app.kubernetes.io/name: clusterid-configmap
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:CLUSTER_ID":{}},"f:metadata":{"f:labels":{".":{},"f:app.kubernetes.io/name":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:25Z"}
    name: liqo-clusterid-configmap
    namespace: provider-system
    uid: ae8ccbc1-2d8c-49ee-85b3-0bc95b74d1d5
deployments/team-a/app:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      lanyard.dev/auto-restart: "true"
      lanyard.dev/restarted-for: 1798604487-37c97349f9d52138
    creationTimestamp: "2026-12-30T04:21:26Z"
    generation: 2
    managedFields: |
      {"apiVersion":"apps/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:lanyard.dev/restarted-for":{}}},"f:spec":{"f:template":{"f:metadata":{"f:annotations":{".":{},"f:operator.1password.io/last-restarted":{}}}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:28Z"}
    name: app
    namespace: team-a
    uid: 44ed6ab4-3f80-42f5-95d8-a78a3594318a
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
          operator.1password.io/last-restarted: "2026-12-30T04:21:28.535860211Z"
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
namespaces/kube-system:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:17Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    managedFields: ""
    name: kube-system
    uid: 93ee59dc-d516-44ef-8879-1d9d12ff946b
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/lanyard-access:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      kubernetes.io/metadata.name: lanyard-access
      lanyard.dev/enrolment: shared
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard-access
    uid: 5cee548a-f1ad-4876-83eb-982a1f0a87a4
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/liqo-tenant-laptop:
  apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      lanyard.dev/made-by-establish: "true"
    creationTimestamp: "2026-12-30T04:21:28Z"
    labels:
      kubernetes.io/metadata.name: liqo-tenant-laptop
      liqo.io/remote-cluster-id: laptop
      liqo.io/tenant-namespace: "true"
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/made-by-establish":{}},"f:labels":{".":{},"f:kubernetes.io/metadata.name":{},"f:liqo.io/remote-cluster-id":{},"f:liqo.io/tenant-namespace":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:28Z"}
    name: liqo-tenant-laptop
    uid: 305837b8-4342-49da-8619-773c59b588a2
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/provider-system:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      kubernetes.io/metadata.name: provider-system
    name: provider-system
    uid: ccccaf53-47be-49fe-8341-7cb16069e26b
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
namespaces/slice-batch-5eec0dc419aa:
  apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      kubernetes.io/metadata.name: slice-batch-5eec0dc419aa
      lanyard.dev/slice: batch
      lanyard.dev/tenant-namespace: liqo-tenant-laptop
      pod-security.kubernetes.io/enforce: baseline
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:kubernetes.io/metadata.name":{},"f:lanyard.dev/slice":{},"f:lanyard.dev/tenant-namespace":{},"f:pod-security.kubernetes.io/enforce":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: slice-batch-5eec0dc419aa
    uid: c6dbea14-a5eb-4f8d-bce0-7f9cdd23ffa8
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
    uid: e385a918-04d5-4d5e-bb43-7b4ac30ed088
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
    uid: 25f63491-9f93-4120-84ef-fafb0ccf448e
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
resourcequotas/slice-batch-5eec0dc419aa/lanyard-slice:
  apiVersion: v1
  kind: ResourceQuota
  metadata:
    annotations:
      lanyard.dev/granted: cpu=2,ephemeral-storage=20Gi,memory=4Gi,pods=20
      lanyard.dev/slice-uid: e54b8aa4-a955-4881-b961-03f6f08e8d15
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      lanyard.dev/slice: batch
      lanyard.dev/tenant-namespace: liqo-tenant-laptop
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/granted":{},"f:lanyard.dev/slice-uid":{}},"f:labels":{".":{},"f:lanyard.dev/slice":{},"f:lanyard.dev/tenant-namespace":{}}},"f:spec":{"f:hard":{".":{},"f:cpu":{},"f:ephemeral-storage":{},"f:memory":{},"f:pods":{}}}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: lanyard-slice
    namespace: slice-batch-5eec0dc419aa
    uid: c6a4dabb-cfe4-4505-add2-0b65603b551c
  spec:
    hard:
      cpu: "2"
      ephemeral-storage: 20Gi
      memory: 4Gi
      pods: "20"
  status:
    hard:
      cpu: "2"
      ephemeral-storage: 20Gi
      memory: 4Gi
      pods: "20"
    used:
      cpu: "0"
      ephemeral-storage: "0"
      memory: "0"
      pods: "0"
secrets/liqo-tenant-laptop/liqo-nonce:
  apiVersion: v1
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-30T04:21:28Z"
    labels:
      liqo.io/nonce: "true"
      liqo.io/remote-cluster-id: laptop
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:nonce":{}},"f:metadata":{"f:labels":{".":{},"f:liqo.io/nonce":{},"f:liqo.io/remote-cluster-id":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:28Z"}
    name: liqo-nonce
    namespace: liqo-tenant-laptop
    uid: c368f738-9c68-467d-8ef3-f5d156882bc1
  stringData:
    nonce: >-
      uXjw/0/Fe0GaUHw84LtY7q/4R/XZE2C6RFuRFPJnxH42RA0vfMfpLfiNmze5TPbDSXoliH8oqlsxMoQ+YvQcUg==
  type: Opaque
secrets/liqo-tenant-laptop/liqo-remote-certificate:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/renew-at: "%{now+86365s}.053889786Z"
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      liqo.io/remote-cluster-id: laptop
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:certificate":{},"f:csr":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/renew-at":{}},"f:labels":{".":{},"f:liqo.io/remote-cluster-id":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"f2c9ed7b-6611-4979-a8ce-fa3d4ca77ec3\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: liqo-remote-certificate
    namespace: liqo-tenant-laptop
    ownerReferences:
    - apiVersion: authentication.liqo.io/v1beta1
      controller: true
      kind: Tenant
      name: laptop
      uid: f2c9ed7b-6611-4979-a8ce-fa3d4ca77ec3
    uid: b6bc504a-f5b1-4c78-b7ca-aec330574a6b
  stringData:
    certificate: "%{certificate:laptop}"
    csr: |
      -----BEGIN CERTIFICATE REQUEST-----
      MIGiMFYCAQAwIzEQMA4GA1UEChMHbGlxby5pbzEPMA0GA1UEAxMGbGFwdG9wMCow
      BQYDK2VwAyEADIO3ZhGZUFZzsSeyRUWjNJMGxUioHmBZgEXHhJLNupigADAFBgMr
      ZXADQQBbrOTyL/tCRAotsHFsHsOllmr4bvpvMZUphFG7zJ6DgJUVQFAOSIE2bx6V
      CmxLZSpa+iD8vQLSwx+l7D6QO9EK
      -----END CERTIFICATE REQUEST-----
  type: Opaque
secrets/liqo-tenant-laptop/liqo-remote-certificate-batch:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/renew-at: "%{now+86365s}.496307709Z"
    creationTimestamp: "2026-12-30T04:21:29Z"
    labels:
      liqo.io/remote-cluster-id: laptop
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:certificate":{},"f:csr":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/renew-at":{}},"f:labels":{".":{},"f:liqo.io/remote-cluster-id":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"e54b8aa4-a955-4881-b961-03f6f08e8d15\"}":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:29Z"}
    name: liqo-remote-certificate-batch
    namespace: liqo-tenant-laptop
    ownerReferences:
    - apiVersion: authentication.liqo.io/v1beta1
      controller: true
      kind: ResourceSlice
      name: batch
      uid: e54b8aa4-a955-4881-b961-03f6f08e8d15
    uid: 205f405e-7a34-4169-8985-1a825366ea2f
  stringData:
    certificate: "%{certificate:batch-5eec0dc419aa}"
    csr: |
      -----BEGIN CERTIFICATE REQUEST-----
      MIGtMGECAQAwLjEPMA0GA1UEChMGbGFwdG9wMRswGQYDVQQDExJiYXRjaC01ZWVj
      MGRjNDE5YWEwKjAFBgMrZXADIQAMg7dmEZlQVnOxJ7JFRaM0kwbFSKgeYFmARceE
      ks26mKAAMAUGAytlcANBAHtORbD4yxz4SjMtMZabZzRND5Kqjir+W0TsQJNqvbfg
      RvENmGny6dBkPGqykkdeLmAtx09neQ5mKyB4I1XntgM=
      -----END CERTIFICATE REQUEST-----
  type: Opaque
secrets/team-a/db:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/delivery: afb691d0-9ba6-4cd3-b2f6-4aeae5fbfe20/1
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/SyncedSecret/team-a/db
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/delivery":{},"f:lanyard.dev/owner":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:27Z"}
    name: db
    namespace: team-a
    uid: bcb95798-ccfd-4734-8ebd-8fd8a141e248
  stringData:
    password: s3cr3t-marker-2
  type: Opaque
secrets/team-a/retired:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/delivery: c12b3346-c845-4b19-bb89-75c5db70d126/1
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/SyncedSecret/team-a/retired
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/delivery":{},"f:lanyard.dev/owner":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:26Z"}
    name: retired
    namespace: team-a
    uid: 12dad90a-a3bd-46af-a55c-f6249ad64a4f
  stringData:
    password: s3cr3t-marker-0
  type: Opaque
secrets/team-a/steady:
  apiVersion: v1
  kind: Secret
  metadata:
    annotations:
      lanyard.dev/delivery: 865e7f95-7a70-40e8-9c60-42fc02825c71/1
      lanyard.dev/managed-annotations: team
      lanyard.dev/managed-labels: tier
      lanyard.dev/owner: faa9540f-9871-4566-a877-7f1d76a40565/lanyard/SyncedSecret/team-a/steady
      team: a
    creationTimestamp: "2026-12-30T04:21:26Z"
    labels:
      lanyard.dev/instance: 735d0e27556528578beb4b37f72f8aea
      tier: gold
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:lanyard.dev/delivery":{},"f:lanyard.dev/managed-annotations":{},"f:lanyard.dev/managed-labels":{},"f:lanyard.dev/owner":{},"f:team":{}},"f:labels":{".":{},"f:lanyard.dev/instance":{},"f:tier":{}}},"f:type":{}},"manager":"lanyard","operation":"Update","time":"2026-12-30T04:21:26Z"}
    name: steady
    namespace: team-a
    uid: faf34c22-a05f-4afa-9f56-bd44d312ee43
  stringData:
    password: s3cr3t-marker-0
  type: Opaque
serviceaccounts/lanyard-access/lanyard.faa9540f-9871-4566-a877-7f1d76a40565:
  apiVersion: v1
  automountServiceAccountToken: false
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-30T04:21:25Z"
    labels:
      lanyard.dev/enrolment: 6827c69baa0456283579b841148a9726
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:automountServiceAccountToken":{},"f:metadata":{"f:labels":{"f:lanyard.dev/enrolment":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:25Z"}
    name: lanyard.faa9540f-9871-4566-a877-7f1d76a40565
    namespace: lanyard-access
    uid: 44a65f72-5625-4f70-b628-d712cd31fbc9
serviceaccounts/provider-system/provider:
  apiVersion: v1
  kind: ServiceAccount
  metadata:
    annotations:
      lanyard.dev/delegate-accounts: lanyard-delegate
      lanyard.dev/injectable-kinds: >-
        clusterprofiles.multicluster.x-k8s.io,configmaps,workloadclusters.infra.nephio.org
      lanyard.dev/inventory-namespaces: provider-system
      lanyard.dev/modules: peering-provider
      lanyard.dev/rbac-scope: auto
      lanyard.dev/slice-role: lanyard-slice-workloads
      lanyard.dev/token-audiences: vault
      lanyard.dev/watch-namespaces: ""
    creationTimestamp: "2026-12-30T04:21:24Z"
    labels:
      app.kubernetes.io/managed-by: lanyard
      app.kubernetes.io/name: lanyard
      lanyard.dev/install: provider
      lanyard.dev/install-namespace: provider-system
    managedFields: |
      {"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:lanyard.dev/delegate-accounts":{},"f:lanyard.dev/injectable-kinds":{},"f:lanyard.dev/inventory-namespaces":{},"f:lanyard.dev/modules":{},"f:lanyard.dev/rbac-scope":{},"f:lanyard.dev/slice-role":{},"f:lanyard.dev/token-audiences":{},"f:lanyard.dev/watch-namespaces":{}},"f:labels":{"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{},"f:lanyard.dev/install":{},"f:lanyard.dev/install-namespace":{}}}},"manager":"lanyard","operation":"Apply","time":"2026-12-30T04:21:24Z"}
    name: provider
    namespace: provider-system
    uid: 6585a6de-a7e0-4e8d-9340-5f9fe0b956c4
