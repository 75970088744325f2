# Do not edit. Written by: LANYARD_BLESS=1 cargo test --workspace --bins
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/managed-by: lanyard
  name: grantedclusters.lanyard.dev
spec:
  group: lanyard.dev
  names:
    kind: GrantedClusters
    plural: grantedclusters
    singular: grantedclusters
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.count
      name: Clusters
      type: integer
    - jsonPath: .spec.problem
      name: Problem
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The clusters that SyncedSecrets of this namespace may select, with their
          labels. The operator writes one, named after the inventory, in each namespace that a
          ClusterGrant names. It is for reading, and grants nothing itself.
        properties:
          spec:
            description: The clusters of one inventory that a namespace is granted.
            properties:
              count:
                description: >-
                  How many clusters the namespace is granted, by ClusterGrants and
                  ReferenceGrants together.
                format: uint32
                minimum: 0.0
                type: integer
              groups:
                description: Those clusters, grouped by their labels.
                items:
                  description: Clusters that have the same labels.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      description: The labels of their ClusterProfiles, which selectors are matched against.
                      type: object
                    names:
                      description: The clusters' names.
                      items:
                        type: string
                      type: array
                  required:
                  - names
                  type: object
                type: array
              omitted:
                description: How many of them are left out of `groups`, which holds at most 512 KiB.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              problem:
                description: >-
                  What is wrong with a grant that may be meant to give this namespace more
                  clusters.
                nullable: true
                type: string
            required:
            - count
            type: object
        required:
        - spec
        title: GrantedClusters
        type: object
    served: true
    storage: true
