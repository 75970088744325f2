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
  name: identities.authentication.liqo.io
spec:
  group: authentication.liqo.io
  names:
    categories:
    - liqo
    kind: Identity
    plural: identities
    shortNames:
    - id
    singular: identity
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.kubeconfigSecretRef.name
      name: Secret
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A certificate that a provider issued to this cluster. It yields a kubeconfig
          Secret.
        properties:
          spec:
            default: {}
            description: A certificate that a provider issued to this cluster.
            properties:
              authParams:
                description: The provider's address and CA, and the certificate.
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
              clusterID:
                description: The provider's cluster ID.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              namespace:
                description: The namespace on the provider in which the certificate has rights.
                nullable: true
                type: string
              type:
                description: What a certificate is for.
                enum:
                - ControlPlane
                - ResourceSlice
                nullable: true
                type: string
            type: object
          status:
            description: What an Identity has yielded.
            nullable: true
            properties:
              kubeconfigSecretRef:
                description: The Secret that holds its kubeconfig.
                nullable: true
                properties:
                  name:
                    default: ""
                    description: The name of the object that is referred to.
                    type: string
                type: object
            type: object
        title: Identity
        type: object
    served: true
    storage: true
    subresources:
      status: {}
