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
  name: clustergrants.lanyard.dev
spec:
  group: lanyard.dev
  names:
    kind: ClusterGrant
    plural: clustergrants
    singular: clustergrant
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespaces
      name: Namespaces
      type: string
    - jsonPath: .spec.clusterSelector
      name: Selector
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Lets the SyncedSecrets of some namespaces deliver to the clusters that match.
          It counts only in an inventory namespace, for that inventory's clusters, and adds
          to what ReferenceGrants allow.
        properties:
          spec:
            description: Lets the SyncedSecrets of some namespaces deliver to the clusters that match.
            properties:
              clusterSelector:
                anyOf:
                - maxProperties: 1
                  required:
                  - matchLabels
                - maxProperties: 1
                  required:
                  - matchExpressions
                - maxProperties: 2
                  required:
                  - matchExpressions
                  - matchLabels
                - maxProperties: 0
                description: |-
                  Chooses the clusters by the labels of their ClusterProfiles; `{}` chooses all. A cluster that
                  stops matching keeps its copies, which are no longer updated.
                properties:
                  matchExpressions:
                    description: The tests that a cluster's labels must all pass.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: How the label is tested.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                      type: string
                    description: The labels that a cluster must have.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              namespaces:
                description: >-
                  The namespaces on the hub whose SyncedSecrets may select the clusters. There
                  are no wildcards.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1024
                type: array
            required:
            - clusterSelector
            - namespaces
            type: object
        required:
        - spec
        title: ClusterGrant
        type: object
    served: true
    storage: true
