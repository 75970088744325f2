# Do not edit. Written by: LANYARD_BLESS=1 cargo test --workspace --bins
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, a compatible definition of the Gateway API's kind
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/managed-by: lanyard
  name: referencegrants.gateway.networking.k8s.io
spec:
  group: gateway.networking.k8s.io
  names:
    categories:
    - gateway-api
    kind: ReferenceGrant
    plural: referencegrants
    shortNames:
    - refgrant
    singular: referencegrant
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: Allows references from other namespaces into the grant's own.
        properties:
          spec:
            description: Allows references from other namespaces into the grant's own.
            properties:
              from:
                description: Who may refer.
                items:
                  description: The objects of one kind in one namespace.
                  properties:
                    group:
                      description: Their API group; the core group is the empty string.
                      maxLength: 253
                      type: string
                    kind:
                      description: Their kind.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    namespace:
                      description: Their namespace. There are no wildcards.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - group
                  - kind
                  - namespace
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              to:
                description: What they may refer to.
                items:
                  description: One object, or all objects of a kind, in the grant's namespace.
                  properties:
                    group:
                      description: The API group; the core group is the empty string.
                      maxLength: 253
                      type: string
                    kind:
                      description: The kind that may be referred to, such as `SecretSource`.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    name:
                      description: The object's name. Without it the grant covers every object of the kind.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                maxItems: 16
                minItems: 1
                type: array
            required:
            - from
            - to
            type: object
        required:
        - spec
        title: ReferenceGrant
        type: object
    served: true
    storage: true
  - name: v1
    schema:
      openAPIV3Schema:
        description: Allows references from other namespaces into the grant's own.
        properties:
          spec:
            description: Allows references from other namespaces into the grant's own.
            properties:
              from:
                description: Who may refer.
                items:
                  description: The objects of one kind in one namespace.
                  properties:
                    group:
                      description: Their API group; the core group is the empty string.
                      maxLength: 253
                      type: string
                    kind:
                      description: Their kind.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    namespace:
                      description: Their namespace. There are no wildcards.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - group
                  - kind
                  - namespace
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              to:
                description: What they may refer to.
                items:
                  description: One object, or all objects of a kind, in the grant's namespace.
                  properties:
                    group:
                      description: The API group; the core group is the empty string.
                      maxLength: 253
                      type: string
                    kind:
                      description: The kind that may be referred to, such as `SecretSource`.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    name:
                      description: The object's name. Without it the grant covers every object of the kind.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                maxItems: 16
                minItems: 1
                type: array
            required:
            - from
            - to
            type: object
        required:
        - spec
        title: ReferenceGrant
        type: object
    served: true
    storage: false
