# The release's name and namespace are the instance's. Give each release a namespace of its own.

# Marks what this hub owns on other clusters; set it to survive a rebuild.
# Empty: the UID of kube-system.
hubId: ""

# The modules that get CRDs and rights, and that run.
modules: [secrets, access]

# The namespaces to watch. Empty: all.
watchNamespaces: []

rbac:
  # cluster:    a ClusterRoleBinding, so the watch list can be edited later with kubectl alone.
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

# What packages may read as the operator, as plural.group. Never Secrets.
injectableKinds:
- configmaps
- clusterprofiles.multicluster.x-k8s.io
- workloadclusters.infra.nephio.org

# The only hosts that tenants' addresses may name: vault.example or *.example, each with an
# optional :port. Empty: any but link-local ones.
allowedHosts: []

# error, warn, info or debug.
logLevel: info

image:
  # There is no Deployment while this is empty.
  repository: ""
  # Empty: the chart's appVersion.
  tag: ""

# One pod acts and the others stand by.
replicas: 1

resources:
  requests:
    cpu: 10m
    memory: 32Mi

# Helm leaves out a CRD that exists and is not this release's. Tools that only render the chart,
# such as Argo CD, cannot see that: for them, set to false each group that something else installs.
crds:
  lanyard.dev: true
  gateway.networking.k8s.io: true
  multicluster.x-k8s.io: true
