# The release's name and namespace are the instance's. Give each release a namespace of its own.

# Marks what this hub owns. It cannot change later. Empty: the ID in the Secret lanyard-hub-id, which
# the operator makes at its first start from the UID of kube-system.
hubId: ""

# helm upgrade forgets the values that it is not given again, so the chart refuses an upgrade that
# returns a setting such as watchNamespaces to its default. Set this to true when you mean that.
reset: false

# The modules that get CRDs and permissions, and that run: secrets, access, packages, peering-consumer,
# peering-provider, or peering for both.
modules: [secrets, access]

# The namespaces to watch. Empty: all.
watchNamespaces: []

rbac:
  # cluster:    a ClusterRoleBinding, whatever is watched.
  # namespaces: a RoleBinding in each of watchNamespaces.
  # auto:       RoleBindings if there is a watch list, a ClusterRoleBinding otherwise.
  scope: auto

# Administrators' shared namespaces, which are read even when they are not watched.
# Empty: the release's own.
inventoryNamespaces: []

# The only ServiceAccounts that the operator may act as. Empty: none.
delegateAccounts: [lanyard-delegate]

# The only audiences for which it asks a delegate's token. The first is the default.
tokenAudiences: [vault]

# Settings: start. This part is generated. A duration is a whole number with one unit, such as 90m.

# How much the operator logs.
logLevel: info

# Watch the namespaces whose labels match, such as lanyard=enabled, in place of a watch list. The
# operator is bound cluster-wide. Empty: labels do not matter.
watchSelector: ""

# The only hosts that tenants' addresses may name: vault.example or *.example, each with an optional
# :port. Empty: any but link-local ones and, in a pod, loopback.
allowedHosts: []

proxy:
  # The HTTP proxy through which secret stores are reached, such as http://proxy.example:3128. Git
  # servers and clusters are not. Empty: no proxy.
  url: ""
  # The stores that are reached without the proxy, written as in NO_PROXY: vault.example, .svc or
  # 10.0.0.0/8. Empty: only those on loopback.
  noProxy: []
  # The Secret, in the instance's namespace, whose key credentials holds user:password for the
  # proxy. Empty: no login.
  credentialsSecret: ""

# How long a Secret or a set's PackageVariant stays once it is deselected or renamed, up to 720h. A
# SyncedSecret can set its own.
removalDelay: "1h"

# The watched namespaces whose SyncedSecrets may write to other namespaces without a grant, and may
# choose them by label. Let only administrators write there. Empty: none.
platformNamespaces: []

onePassword:
  token:
    # The Secret, in the instance's namespace, that holds the default 1Password Connect token.
    # Empty: no such token.
    name: ""
    # The token's key in that Secret.
    key: "token"
  # The Connect server to which that token is sent. Empty: http://onepassword-connect:8080.
  connectHost: ""
  # The Secret, in the instance's namespace, whose tls.crt is trusted for that server. Empty: the
  # system's certificates.
  caSecret: ""
  # The only namespaces that the default token serves, or * for all. Required if there is no watch
  # list. Empty: the watch list.
  defaultTokenNamespaces: []
  # How often the default token's items are checked for changes, in seconds.
  pollingInterval: 600
  # Copy a OnePasswordItem's annotations to its Secret.
  enableAnnotations: false
  # Keep a 1Password item's empty fields as empty keys.
  allowEmptyValues: false

# Restart a Deployment when a Secret that it uses changes, unless an annotation says otherwise.
autoRestart: false

budgets:
  # The memory that one namespace's secrets may hold in the operator, in MiB.
  namespaceMemory: 64
  # How many SecretSources one namespace may have polled.
  namespaceSources: 200
  # How many reads a second one namespace's items may cause, at their sources' intervals.
  namespaceReads: 2000
  # The memory that all namespaces' secrets may hold in the operator, in MiB. Raise the pod's memory
  # limit with it.
  totalMemory: 448

peering:
  # This cluster's name among its peers. Empty: the one it had before, or the hub's ID.
  clusterId: ""
  # The kind of key that a consumer makes for itself: ed25519 or ecdsa.
  keyType: "ed25519"
  # This cluster's API server, as peers reach it. A provider in a pod needs it. Empty: the URL that
  # the operator uses.
  advertiseAddress: ""
  # The ConfigMap, in the instance's namespace, whose ca.crt vouches for that address. Empty: the CA
  # that the operator trusts.
  advertiseCaConfigMap: ""
  # That address is publicly trusted, so peers get no CA.
  advertisePublicCa: false
  # The most that one consumer gets across its slices, such as cpu=8,memory=32Gi. Empty: no limit.
  tenantCeiling: []
  # What a slice gets of each resource that it does not name.
  sliceDefaults: [cpu=4, memory=8Gi, pods=110, ephemeral-storage=20Gi]
  # How long a peer's certificate lasts; at least 10m.
  certificateLifetime: "30d"
  # The ClusterRole that a provider gives a slice's user in the slice's namespace.
  sliceRole: "lanyard-slice-workloads"
  # Bring the ClusterRoles liqo-remote-controlplane and lanyard-slice-workloads. Helm leaves out one
  # that is not this release's. A tool that only renders the chart gets the first only with Liqo's
  # CRDs.
  sharedRoles: true

# What packages may read as the operator, as plural.group; never Secrets.
injectableKinds: [clusterprofiles.multicluster.x-k8s.io, configmaps, workloadclusters.infra.nephio.org]

packages:
  # How often each Repository's refs are listed, from 1s to 24h.
  repositoryInterval: "30s"
  # A program that speaks the KRM function protocol and stands in for an image, as IMAGE=PATH; may
  # be repeated.
  functions: []

# Settings: end.

image:
  # There is no Deployment while this is empty.
  repository: ""
  # A tag, or a digest as sha256:... Quote one that looks like a number. Empty: the chart's appVersion.
  tag: ""

# One pod acts and the others stand by.
replicas: 2

# With several replicas, a drain takes one at a time.
podDisruptionBudget: true

# The request suits 10,000 Secrets. The limit holds budgets.totalMemory, 1,000 clusters and the
# children that render templates; docs/limits.md has the sum. For no limit, set limits to null.
resources:
  requests:
    cpu: 10m
    memory: 128Mi
  limits:
    # auto is 1Gi, or 4Gi with the packages module.
    memory: auto

# The credential plugins for ClusterProfiles, as the provider file has them: {providers: [...]}.
# It goes in a ConfigMap, so keep secrets out of it, and pass those in env.
providerFile: {}

serviceAccount:
  # Such as the one that names a cloud role for a plugin.
  annotations: {}

# Added to the pod or its container as they are. An init container can copy a plugin into a volume.
podLabels: {}
podAnnotations: {}
initContainers: []
volumes: []
volumeMounts: []
env: []
imagePullSecrets: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

networkPolicy:
  # Shut the pods off from all but metricsFrom.
  enabled: false
  # The peers that may reach the probes and metrics.
  metricsFrom: []
  # The only places that the pods may reach, as egress rules. Empty: any. Include the API server
  # and DNS, and each secret store, Git server and cluster.
  egress: []

# These need the Prometheus operator's CRDs.
monitoring:
  # A Service and a ServiceMonitor for the metrics, under a job with the release's name.
  serviceMonitor: false
  # A PrometheusRule with the alerts in alerts.yaml.
  alerts: false
  # How near its end a peering's credential, or a cluster's that Lanyard does not renew, must be for
  # an alert. Keep it below the shortest such lifetime.
  expiryHours: 168
  # Labels by which your Prometheus chooses those two.
  labels: {}

# Whether to bring the CRDs of each API group. Helm leaves out a CRD that exists and is not this
# release's. Tools that only render the chart, such as Argo CD, cannot see what exists, so by default
# they get only lanyard.dev. For them, set to true each group that nothing else installs:
#   authentication.liqo.io, config.porch.kpt.dev, gateway.networking.k8s.io, multicluster.x-k8s.io,
#   onepassword.com
crds: {}
