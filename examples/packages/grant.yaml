# Lets team-a's variants and sets refer to the Repositories and ConfigMaps of the inventory `fleet`.
# To push to a Repository, team-a must be in its `writableFrom` too.
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata: {name: team-a-packages, namespace: fleet}
spec:
  from:
    - {group: config.porch.kpt.dev, kind: PackageVariant, namespace: team-a}
    - {group: config.porch.kpt.dev, kind: PackageVariantSet, namespace: team-a}
  to:
    - {group: config.porch.kpt.dev, kind: Repository}
    - {group: "", kind: ConfigMap}
