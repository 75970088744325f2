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
  name: clusterprofiles.multicluster.x-k8s.io
spec:
  group: multicluster.x-k8s.io
  names:
    kind: ClusterProfile
    plural: clusterprofiles
    singular: clusterprofile
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One cluster of an inventory, and how to reach it.
        properties:
          spec:
            description: One cluster of an inventory.
            properties:
              clusterManager:
                description: Who keeps this profile current.
                properties:
                  name:
                    description: The name of the program that manages this profile.
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: a profile's manager cannot change
                  rule: self == oldSelf
              displayName:
                description: A name for people.
                nullable: true
                type: string
            required:
            - clusterManager
            type: object
          status:
            description: What a cluster's manager knows about it.
            nullable: true
            properties:
              accessProviders:
                description: The ways to reach the cluster.
                items:
                  description: One way to reach a cluster.
                  properties:
                    cluster:
                      description: Where the cluster is.
                      nullable: true
                      properties:
                        certificate-authority:
                          description: A path on some other machine. Lanyard never opens it.
                          nullable: true
                          type: string
                        certificate-authority-data:
                          description: The certificates that vouch for the server, in PEM.
                          format: byte
                          nullable: true
                          type: string
                        disable-compression:
                          description: Asks consumers not to request compressed replies.
                          nullable: true
                          type: boolean
                        extensions:
                          description: Settings for the credential provider.
                          items:
                            description: A named payload whose shape its reader decides.
                            properties:
                              extension:
                                description: Any JSON, which the program that knows this name reads.
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: Who the payload is for.
                                type: string
                            required:
                            - extension
                            - name
                            type: object
                          type: array
                        insecure-skip-tls-verify:
                          description: >-
                            Asks consumers not to check the server's certificate. Lanyard refuses such a
                            profile.
                          nullable: true
                          type: boolean
                        proxy-url:
                          description: The proxy through which the server is reached.
                          nullable: true
                          type: string
                        server:
                          description: The server's URL.
                          type: string
                        tls-server-name:
                          description: The name to expect in the server's certificate.
                          nullable: true
                          type: string
                      required:
                      - server
                      type: object
                    name:
                      description: The credential provider that a consumer must have, such as `secretreader`.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditions:
                description: The cluster's health.
                items:
                  description: One observed aspect of an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause and its fix, for people.
                      nullable: true
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      nullable: true
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              credentialProviders:
                description: The older name of `accessProviders`, which wins where both have an entry.
                items:
                  description: One way to reach a cluster.
                  properties:
                    cluster:
                      description: Where the cluster is.
                      nullable: true
                      properties:
                        certificate-authority:
                          description: A path on some other machine. Lanyard never opens it.
                          nullable: true
                          type: string
                        certificate-authority-data:
                          description: The certificates that vouch for the server, in PEM.
                          format: byte
                          nullable: true
                          type: string
                        disable-compression:
                          description: Asks consumers not to request compressed replies.
                          nullable: true
                          type: boolean
                        extensions:
                          description: Settings for the credential provider.
                          items:
                            description: A named payload whose shape its reader decides.
                            properties:
                              extension:
                                description: Any JSON, which the program that knows this name reads.
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: Who the payload is for.
                                type: string
                            required:
                            - extension
                            - name
                            type: object
                          type: array
                        insecure-skip-tls-verify:
                          description: >-
                            Asks consumers not to check the server's certificate. Lanyard refuses such a
                            profile.
                          nullable: true
                          type: boolean
                        proxy-url:
                          description: The proxy through which the server is reached.
                          nullable: true
                          type: string
                        server:
                          description: The server's URL.
                          type: string
                        tls-server-name:
                          description: The name to expect in the server's certificate.
                          nullable: true
                          type: string
                      required:
                      - server
                      type: object
                    name:
                      description: The credential provider that a consumer must have, such as `secretreader`.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              properties:
                description: Further facts about the cluster.
                items:
                  description: A named fact about a cluster.
                  properties:
                    lastObservedTime:
                      description: When it was last seen to hold.
                      format: date-time
                      nullable: true
                      type: string
                    name:
                      description: What the property describes, such as `clusterset.k8s.io`.
                      maxLength: 253
                      minLength: 1
                      type: string
                    value:
                      description: The property's value for this cluster.
                      maxLength: 1024
                      minLength: 1
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              version:
                description: The cluster's versions.
                nullable: true
                properties:
                  kubernetes:
                    description: The version of Kubernetes.
                    nullable: true
                    type: string
                type: object
            type: object
        required:
        - spec
        title: ClusterProfile
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - name: v1alpha2
    schema:
      openAPIV3Schema:
        description: One cluster of an inventory, and how to reach it.
        properties:
          spec:
            description: One cluster of an inventory.
            properties:
              clusterManager:
                description: Who keeps this profile current.
                properties:
                  name:
                    description: The name of the program that manages this profile.
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: a profile's manager cannot change
                  rule: self == oldSelf
              displayName:
                description: A name for people.
                nullable: true
                type: string
            required:
            - clusterManager
            type: object
          status:
            description: What a cluster's manager knows about it.
            nullable: true
            properties:
              accessProviders:
                description: The ways to reach the cluster.
                items:
                  description: One way to reach a cluster.
                  properties:
                    cluster:
                      description: Where the cluster is.
                      nullable: true
                      properties:
                        certificate-authority:
                          description: A path on some other machine. Lanyard never opens it.
                          nullable: true
                          type: string
                        certificate-authority-data:
                          description: The certificates that vouch for the server, in PEM.
                          format: byte
                          nullable: true
                          type: string
                        disable-compression:
                          description: Asks consumers not to request compressed replies.
                          nullable: true
                          type: boolean
                        extensions:
                          description: Settings for the credential provider.
                          items:
                            description: A named payload whose shape its reader decides.
                            properties:
                              extension:
                                description: Any JSON, which the program that knows this name reads.
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: Who the payload is for.
                                type: string
                            required:
                            - extension
                            - name
                            type: object
                          type: array
                        insecure-skip-tls-verify:
                          description: >-
                            Asks consumers not to check the server's certificate. Lanyard refuses such a
                            profile.
                          nullable: true
                          type: boolean
                        proxy-url:
                          description: The proxy through which the server is reached.
                          nullable: true
                          type: string
                        server:
                          description: The server's URL.
                          type: string
                        tls-server-name:
                          description: The name to expect in the server's certificate.
                          nullable: true
                          type: string
                      required:
                      - server
                      type: object
                    name:
                      description: The credential provider that a consumer must have, such as `secretreader`.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditions:
                description: The cluster's health.
                items:
                  description: One observed aspect of an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause and its fix, for people.
                      nullable: true
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      nullable: true
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              credentialProviders:
                description: The older name of `accessProviders`, which wins where both have an entry.
                items:
                  description: One way to reach a cluster.
                  properties:
                    cluster:
                      description: Where the cluster is.
                      nullable: true
                      properties:
                        certificate-authority:
                          description: A path on some other machine. Lanyard never opens it.
                          nullable: true
                          type: string
                        certificate-authority-data:
                          description: The certificates that vouch for the server, in PEM.
                          format: byte
                          nullable: true
                          type: string
                        disable-compression:
                          description: Asks consumers not to request compressed replies.
                          nullable: true
                          type: boolean
                        extensions:
                          description: Settings for the credential provider.
                          items:
                            description: A named payload whose shape its reader decides.
                            properties:
                              extension:
                                description: Any JSON, which the program that knows this name reads.
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: Who the payload is for.
                                type: string
                            required:
                            - extension
                            - name
                            type: object
                          type: array
                        insecure-skip-tls-verify:
                          description: >-
                            Asks consumers not to check the server's certificate. Lanyard refuses such a
                            profile.
                          nullable: true
                          type: boolean
                        proxy-url:
                          description: The proxy through which the server is reached.
                          nullable: true
                          type: string
                        server:
                          description: The server's URL.
                          type: string
                        tls-server-name:
                          description: The name to expect in the server's certificate.
                          nullable: true
                          type: string
                      required:
                      - server
                      type: object
                    name:
                      description: The credential provider that a consumer must have, such as `secretreader`.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              properties:
                description: Further facts about the cluster.
                items:
                  description: A named fact about a cluster.
                  properties:
                    lastObservedTime:
                      description: When it was last seen to hold.
                      format: date-time
                      nullable: true
                      type: string
                    name:
                      description: What the property describes, such as `clusterset.k8s.io`.
                      maxLength: 253
                      minLength: 1
                      type: string
                    value:
                      description: The property's value for this cluster.
                      maxLength: 1024
                      minLength: 1
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              version:
                description: The cluster's versions.
                nullable: true
                properties:
                  kubernetes:
                    description: The version of Kubernetes.
                    nullable: true
                    type: string
                type: object
            type: object
        required:
        - spec
        title: ClusterProfile
        type: object
    served: true
    storage: false
    subresources:
      status: {}
