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
  name: secretsources.lanyard.dev
spec:
  group: lanyard.dev
  names:
    categories:
    - lanyard
    kind: SecretSource
    plural: secretsources
    singular: secretsource
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A secret store, and the identity that reads it.
        properties:
          spec:
            description: A secret store, and the identity that reads it.
            properties:
              onePasswordConnect:
                description: A 1Password Connect server, instead of `vault`.
                nullable: true
                properties:
                  address:
                    description: The server's URL, without `/v1`.
                    type: string
                  caBundle:
                    description: |-
                      The certificates that vouch for the server, in PEM or base64 of PEM. The default is the
                      operator's trust store.
                    nullable: true
                    type: string
                  tokenSecretRef:
                    description: An access token of that server.
                    properties:
                      key:
                        description: The key. The default is `token`, or for a secret ID `secretId`.
                        nullable: true
                        type: string
                      name:
                        description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                        type: string
                    required:
                    - name
                    type: object
                  vaults:
                    description: >-
                      The vaults that may be read, by name or ID. The default is all that the token
                      can read.
                    items:
                      type: string
                    type: array
                required:
                - address
                - tokenSecretRef
                type: object
              refreshInterval:
                description: >-
                  How often the store is read, such as `30s` or `1h`. The default is `60s`, the
                  least `1s`.
                maxLength: 128
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: use a duration from 1s to 720h, such as 60s
                  rule: >-
                    self.matches(r'^(0|\s*([0-9][0-9\s]*([.][0-9\s]+)?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?|M|months?|y|yrs?|years?|ms|msec|millis|[nuµ]s|[nu]sec|nanos)\s*)+)$') && double('0' + self.find(r'[0-9][0-9.]*\s*(s|secs?|seconds?)([^a-zA-Z]|$)').find('[0-9.]+')) * 1.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(m|mins?|minutes?)([^a-zA-Z]|$)').find('[0-9.]+')) * 60.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(h|hrs?|hours?)([^a-zA-Z]|$)').find('[0-9.]+')) * 3600.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(d|days?)([^a-zA-Z]|$)').find('[0-9.]+')) * 86400.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(w|wks?|weeks?)([^a-zA-Z]|$)').find('[0-9.]+')) * 604800.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(M|months?)([^a-zA-Z]|$)').find('[0-9.]+')) * 2630016.0 + double('0' + self.find(r'[0-9][0-9.]*\s*(y|yrs?|years?)([^a-zA-Z]|$)').find('[0-9.]+')) * 31557600.0 <= 2592000.0 && !self.matches(r'^\s*((0+\s*[a-zA-Z]*\s*)+|0+[.][0-9]+\s*s[a-z]*|[0-9]{1,3}\s*(ms|msec|millis)|[0-9]{1,6}\s*([nuµ]s|[nu]sec|nanos))\s*$')
              vault:
                description: A KV secrets engine of Vault or OpenBao.
                nullable: true
                properties:
                  address:
                    description: The server's URL, such as `https://vault.example:8200`, without `/v1`.
                    type: string
                  auth:
                    description: How to log in.
                    properties:
                      appRole:
                        description: A role ID and a secret ID, for Vault's `approle` auth method.
                        nullable: true
                        properties:
                          mount:
                            description: Where the auth method is mounted. The default is `approle`.
                            nullable: true
                            type: string
                          roleId:
                            description: The role ID.
                            type: string
                          secretIdRef:
                            description: The secret ID. When it changes, Lanyard logs in again.
                            properties:
                              key:
                                description: The key. The default is `token`, or for a secret ID `secretId`.
                                nullable: true
                                type: string
                              name:
                                description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - roleId
                        - secretIdRef
                        type: object
                      cert:
                        description: A TLS client certificate, for Vault's `cert` auth method.
                        nullable: true
                        properties:
                          mount:
                            description: Where the auth method is mounted. The default is `cert`.
                            nullable: true
                            type: string
                          role:
                            description: The Vault role. The default is any that trusts the certificate.
                            nullable: true
                            type: string
                          secretRef:
                            description: The certificate and its key. When they change, Lanyard logs in again.
                            properties:
                              name:
                                description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - secretRef
                        type: object
                      serviceAccount:
                        description: >-
                          A short-lived token of a delegate, for Vault's `kubernetes` or `jwt` auth
                          method.
                        nullable: true
                        properties:
                          audience:
                            description: One of the operator's token audiences. The default is the first of them.
                            nullable: true
                            type: string
                          mount:
                            description: Where the auth method is mounted. The default is `kubernetes`.
                            nullable: true
                            type: string
                          name:
                            description: |-
                              One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
                              it.
                            type: string
                          role:
                            description: The Vault role.
                            type: string
                        required:
                        - name
                        - role
                        type: object
                      tokenSecretRef:
                        description: A Vault token, kept in a Secret. Lanyard renews it, and never revokes it.
                        nullable: true
                        properties:
                          key:
                            description: The key. The default is `token`, or for a secret ID `secretId`.
                            nullable: true
                            type: string
                          name:
                            description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  caBundle:
                    description: |-
                      The certificates that vouch for the server, in PEM or base64 of PEM. The default is the
                      operator's trust store.
                    nullable: true
                    type: string
                  kvVersion:
                    description: The engine's version, 1 or 2. The default is 2.
                    format: int64
                    nullable: true
                    type: integer
                  mount:
                    description: Where the engine is mounted. The default is `secret`.
                    nullable: true
                    type: string
                  namespace:
                    description: The Vault namespace, on servers that have them.
                    nullable: true
                    type: string
                  pathPrefix:
                    description: Put before every path, which cannot leave it.
                    nullable: true
                    type: string
                required:
                - address
                - auth
                type: object
            type: object
          status:
            description: Whether the store can be read.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true while the store answers and accepts the login."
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
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: SecretSource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
