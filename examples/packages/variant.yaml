# team-a's own copy of the blueprint `dns` for the cluster east, with east's description in it.
apiVersion: config.porch.kpt.dev/v1alpha1
kind: PackageVariant
metadata: {name: dns-trial, namespace: team-a}
spec:
  upstream: {namespace: fleet, repo: blueprints, package: dns, revision: 1}
  downstream: {namespace: fleet, repo: east, package: dns-trial}
  injectors:
    - {namespace: fleet, kind: ConfigMap, name: east}
