# Lets team-a deliver to the clusters of the inventory `fleet`. The inventory's administrator
# applies it on the hub. Deleting it stops updates, and deletes no Secret.
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: team-a
  namespace: fleet
spec:
  from:
    - group: lanyard.dev
      kind: SyncedSecret
      namespace: team-a
  to:
    - group: multicluster.x-k8s.io
      kind: ClusterProfile
      # name: east # grants one cluster; with no name, all of them
