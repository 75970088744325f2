# A variant of `dns` for each production cluster. The first draft of each publishes itself.
apiVersion: config.porch.kpt.dev/v1alpha2
kind: PackageVariantSet
metadata: {name: dns, namespace: team-a}
spec:
  upstream: {namespace: fleet, repo: blueprints, package: dns, revision: 1}
  targets:
    - repositorySelector:
        namespace: fleet
        matchLabels: {env: prod}
      template:
        annotations: {approval.nephio.org/policy: initial}
        injectors:
          - {namespace: fleet, kind: ConfigMap, nameExpr: repository.name}
