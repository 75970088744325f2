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
  name: renews.authentication.liqo.io
spec:
  group: authentication.liqo.io
  names:
    categories:
    - liqo
    kind: Renew
    plural: renews
    singular: renew
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: A consumer's standing request for its newest certificate.
        properties:
          spec:
            default: {}
            description: A consumer's standing request for its newest certificate.
            properties:
              consumerClusterID:
                description: The consumer's cluster ID.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              csr:
                description: Sent by older consumers, and never signed.
                format: byte
                nullable: true
                type: string
              identityType:
                description: "`ControlPlane` or `ResourceSlice`."
                nullable: true
                type: string
              publicKey:
                description: Sent by older consumers, and ignored.
                format: byte
                nullable: true
                type: string
              resourceSliceRef:
                description: The slice whose certificate is meant, if not the control plane's.
                nullable: true
                properties:
                  name:
                    default: ""
                    description: The name of the object that is referred to.
                    type: string
                type: object
            type: object
          status:
            description: The provider's answer to a Renew.
            nullable: true
            properties:
              authParams:
                description: The current address, CA and certificate.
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
            type: object
        title: Renew
        type: object
    served: true
    storage: true
    subresources:
      status: {}
