# Lets two teams deliver to every staging cluster of the inventory `fleet`, including those that are
# added later. The inventory's administrator applies it on the hub. A new team is one more line.
#
# Taking a team out, or relabelling a cluster, stops updates and deletes no Secret.
# A team sees its clusters with: kubectl get grantedclusters -n team-a -o yaml
apiVersion: lanyard.dev/v1alpha1
kind: ClusterGrant
metadata: {name: staging, namespace: fleet}
spec:
  namespaces:
  - team-a
  - team-b
  clusterSelector:
    matchLabels: {env: staging} # `clusterSelector: {}` grants every cluster
