# Chart values for a hub that is run from Git.
image: {repository: registry.example/lanyard}
hubId: hub # optional; it makes the operator's account on each cluster readable
modules: [secrets, access, packages]
watchNamespaces: [team-a] # or watchSelector, which binds cluster-wide and needs no edit for a new team
inventoryNamespaces: [fleet]

# Rendering cannot see the cluster. Take out each group whose own project is installed there.
crds:
  config.porch.kpt.dev: true
  gateway.networking.k8s.io: true
  multicluster.x-k8s.io: true
  onepassword.com: true
