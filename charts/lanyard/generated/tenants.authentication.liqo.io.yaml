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
  name: tenants.authentication.liqo.io
spec:
  group: authentication.liqo.io
  names:
    categories:
    - liqo
    kind: Tenant
    plural: tenants
    shortNames:
    - tn
    singular: tenant
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.tenantCondition
      name: Condition
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A consumer, as its provider knows it. It stands in that consumer's tenant
          namespace.
        properties:
          spec:
            default: {}
            description: A consumer, as its provider knows it.
            properties:
              authzPolicy:
                default: KeysExchange
                description: Whether the consumer must prove its key by a handshake.
                enum:
                - KeysExchange
                - TolerateNoHandshake
                type: string
              clusterID:
                description: The consumer's cluster ID.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: a tenant's cluster ID cannot change
                  rule: self == oldSelf
              csr:
                description: Its request for a control-plane certificate, in PEM.
                format: byte
                nullable: true
                type: string
              proxyURL:
                description: A proxy through which it is to reach this cluster.
                nullable: true
                type: string
              publicKey:
                description: The consumer's public key, in PEM.
                format: byte
                nullable: true
                type: string
              signature:
                description: Its signature of the nonce.
                format: byte
                nullable: true
                type: string
              tenantCondition:
                default: Active
                description: "`Cordoned` refuses new slices; `Drained` also revokes all access."
                enum:
                - Active
                - Cordoned
                - Drained
                type: string
            type: object
          status:
            description: What the provider has made of a Tenant. Failures are Events.
            nullable: true
            properties:
              authParams:
                description: The control-plane identity, after a handshake.
                nullable: true
                properties:
                  apiServer:
                    description: The provider's API server.
                    nullable: true
                    type: string
                  awsConfig:
                    description: An IAM identity, which Lanyard neither issues nor uses.
                    nullable: true
                    properties:
                      awsAccessKeyID:
                        type: string
                      awsClusterName:
                        type: string
                      awsRegion:
                        type: string
                      awsSecretAccessKey:
                        type: string
                      awsUserArn:
                        type: string
                    required:
                    - awsAccessKeyID
                    - awsClusterName
                    - awsRegion
                    - awsSecretAccessKey
                    - awsUserArn
                    type: object
                  ca:
                    description: Its CA in PEM; absent if it is publicly trusted.
                    format: byte
                    nullable: true
                    type: string
                  proxyURL:
                    description: A proxy on the way to the API server.
                    nullable: true
                    type: string
                  signedCRT:
                    description: The client certificate, in PEM.
                    format: byte
                    nullable: true
                    type: string
                type: object
              tenantNamespace:
                description: The tenant namespace, once the Tenant is admitted.
                nullable: true
                type: string
            type: object
        title: Tenant
        type: object
    served: true
    storage: true
    subresources:
      status: {}
