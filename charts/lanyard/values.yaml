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

onePassword:
  # The default Connect token: a Secret in the release's namespace, and the key in it.
  # With no name there is no such token.
  token:
    name: ""
    key: token
  # The Connect server to which that token is sent. Empty: http://onepassword-connect:8080.
  connectHost: ""
  # A Secret in the release's namespace whose tls.crt is trusted for that server.
  caSecret: ""
  # The only namespaces that the default token serves. Empty: all that are watched.
  defaultTokenNamespaces: []
  # How often items are checked for changes, in seconds.
  pollingInterval: 600
  # Copy an OnePasswordItem's annotations to its Secret.
  enableAnnotations: false
  # Keep an item's empty fields as empty keys.
  allowEmptyValues: false

# Restart a Deployment when a Secret that it uses changes, unless an annotation says otherwise.
autoRestart: false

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
  onepassword.com: true
