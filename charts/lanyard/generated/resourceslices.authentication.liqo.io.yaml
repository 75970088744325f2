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
  name: resourceslices.authentication.liqo.io
spec:
  group: authentication.liqo.io
  names:
    categories:
    - liqo
    kind: ResourceSlice
    plural: resourceslices
    shortNames:
    - rslice
    singular: resourceslice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Authentication")].status
      name: Authentication
      type: string
    - jsonPath: .status.conditions[?(@.type=="Resources")].status
      name: Resources
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A consumer's request for a share of a provider. Its status is the provider's
          verdict.
        properties:
          spec:
            default: {}
            description: A consumer's request for a share of a provider.
            properties:
              class:
                description: "Who decides on the resources: Lanyard for `default`, and another controller for the rest."
                nullable: true
                type: string
              consumerClusterID:
                description: The consumer's cluster ID. The consumer fills it in.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              csr:
                description: The request for the slice's certificate, in PEM. The consumer fills it in.
                format: byte
                nullable: true
                type: string
              providerClusterID:
                description: The provider's cluster ID. The consumer fills it in.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              resources:
                additionalProperties:
                  x-kubernetes-int-or-string: true
                description: What is asked for, such as `cpu`, `memory` and `pods`.
                type: object
            type: object
          status:
            description: The provider's verdict.
            nullable: true
            properties:
              authParams:
                description: The slice's identity.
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
              conditions:
                description: One for each aspect that has been decided.
                items:
                  description: The verdict on one aspect.
                  properties:
                    lastTransitionTime:
                      description: When the verdict last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      nullable: true
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      nullable: true
                      type: string
                    status:
                      description: The provider's answer.
                      enum:
                      - Accepted
                      - Denied
                      type: string
                    type:
                      description: The part of the request that this condition answers.
                      enum:
                      - Authentication
                      - Resources
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              ingressClasses:
                description: For pod offloading.
                items:
                  description: A class that a provider offers.
                  properties:
                    default:
                      nullable: true
                      type: boolean
                    ingressClassName:
                      type: string
                  required:
                  - ingressClassName
                  type: object
                type: array
              loadBalancerClasses:
                description: For pod offloading.
                items:
                  description: A class that a provider offers.
                  properties:
                    default:
                      nullable: true
                      type: boolean
                    loadBalancerClassName:
                      type: string
                  required:
                  - loadBalancerClassName
                  type: object
                type: array
              nodeLabels:
                additionalProperties:
                  type: string
                description: Facts about the share. `lanyard.dev/namespace` is its namespace on the provider.
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: For pod offloading, which Lanyard does not do.
                type: object
              resources:
                additionalProperties:
                  x-kubernetes-int-or-string: true
                description: What is granted.
                type: object
              storageClasses:
                description: For pod offloading.
                items:
                  description: A class that a provider offers.
                  properties:
                    default:
                      nullable: true
                      type: boolean
                    storageClassName:
                      type: string
                  required:
                  - storageClassName
                  type: object
                type: array
            type: object
        title: ResourceSlice
        type: object
    served: true
    storage: true
    subresources:
      status: {}
