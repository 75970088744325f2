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
              aws:
                description: AWS Secrets Manager or Parameter Store.
                nullable: true
                properties:
                  auth:
                    description: How to log in.
                    properties:
                      accessKeySecretRef:
                        description: An access key, kept in a Secret.
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                            type: string
                        required:
                        - name
                        type: object
                      serviceAccount:
                        description: A short-lived token of a delegate, with which an IAM role is assumed.
                        nullable: true
                        properties:
                          audience:
                            description: |-
                              One of the operator's token audiences that starts with `sts.amazonaws.com`, which is the
                              default.
                            nullable: true
                            type: string
                          name:
                            description: |-
                              One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
                              it.
                            type: string
                          roleArn:
                            description: The role to assume, such as `arn:aws:iam::123456789012:role/team-a`.
                            type: string
                        required:
                        - name
                        - roleArn
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of serviceAccount and accessKeySecretRef
                      rule: "(has(self.serviceAccount) ? 1 : 0) + (has(self.accessKeySecretRef) ? 1 : 0) == 1"
                  caBundle:
                    description: |-
                      The certificates that vouch for every endpoint, in PEM or base64 of PEM. The default is the
                      operator's trust store.
                    nullable: true
                    type: string
                  endpoint:
                    description: The service's URL, such as a FIPS or VPC endpoint. The default is the region's.
                    nullable: true
                    type: string
                  pathPrefix:
                    description: >-
                      Put before every path with a `/` between them. No path can leave it, and none
                      may be an ARN.
                    nullable: true
                    type: string
                  region:
                    description: The region, such as `eu-west-1`.
                    type: string
                  service:
                    description: A service of AWS that keeps secrets.
                    enum:
                    - SecretsManager
                    - ParameterStore
                    nullable: true
                    type: string
                  stsEndpoint:
                    description: The URL of STS, which is sent the delegate's token. The default is the region's.
                    nullable: true
                    type: string
                required:
                - auth
                - region
                type: object
              azure:
                description: An Azure Key Vault.
                nullable: true
                properties:
                  apiVersion:
                    description: The version of Key Vault's API. The default is `2025-07-01`.
                    nullable: true
                    type: string
                  auth:
                    description: How to log in.
                    properties:
                      clientSecret:
                        description: An application's client secret, kept in a Secret.
                        nullable: true
                        properties:
                          clientId:
                            description: The application's client ID.
                            type: string
                          secretRef:
                            description: The client secret. When it changes, Lanyard logs in again.
                            properties:
                              key:
                                description: |-
                                  The key. The default is `token`. It is `secretId` for a secret ID, `key.json` for a Google
                                  key, and `clientSecret` for a client secret.
                                nullable: true
                                type: string
                              name:
                                description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - clientId
                        - secretRef
                        type: object
                      serviceAccount:
                        description: A short-lived token of a delegate, for a federated identity credential.
                        nullable: true
                        properties:
                          audience:
                            description: |-
                              One of the operator's token audiences that starts with `api://AzureADTokenExchange`. The
                              default is that of `cloud`.
                            nullable: true
                            type: string
                          clientId:
                            description: >-
                              The client ID of the managed identity or the application that trusts the
                              delegate.
                            type: string
                          name:
                            description: |-
                              One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
                              it.
                            type: string
                        required:
                        - clientId
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of serviceAccount and clientSecret
                      rule: "(has(self.serviceAccount) ? 1 : 0) + (has(self.clientSecret) ? 1 : 0) == 1"
                  authorityEndpoint:
                    description: |-
                      The URL of Microsoft Entra ID, without the tenant. It is sent the delegate's token or the
                      client secret. The default is that of `cloud`.
                    nullable: true
                    type: string
                  caBundle:
                    description: |-
                      The certificates that vouch for every endpoint, in PEM or base64 of PEM. The default is the
                      operator's trust store.
                    nullable: true
                    type: string
                  cloud:
                    description: One of Azure's separate clouds.
                    enum:
                    - Public
                    - USGovernment
                    - China
                    nullable: true
                    type: string
                  endpoint:
                    description: The key vault's URL. The default follows from `vaultName` and `cloud`.
                    nullable: true
                    type: string
                  namePrefix:
                    description: Put before every secret's name, such as `team-a-`. It ends with `-`.
                    nullable: true
                    type: string
                  tenantId:
                    description: The ID or the domain of the Microsoft Entra tenant.
                    type: string
                  vaultName:
                    description: The key vault's name, which is the first part of its host name.
                    type: string
                required:
                - auth
                - tenantId
                - vaultName
                type: object
              gcp:
                description: Google Secret Manager.
                nullable: true
                properties:
                  auth:
                    description: How to log in.
                    properties:
                      impersonate:
                        description: |-
                          The email address of a Google service account to impersonate after the login. By default the
                          login's own identity reads the secrets.
                        nullable: true
                        type: string
                      keySecretRef:
                        description: The JSON key of a Google service account, kept in a Secret.
                        nullable: true
                        properties:
                          key:
                            description: |-
                              The key. The default is `token`. It is `secretId` for a secret ID, `key.json` for a Google
                              key, and `clientSecret` for a client secret.
                            nullable: true
                            type: string
                          name:
                            description: The Secret's name. Whoever writes this field must be allowed to `get` it.
                            type: string
                        required:
                        - name
                        type: object
                      serviceAccount:
                        description: A short-lived token of a delegate, for Workload Identity Federation.
                        nullable: true
                        properties:
                          audience:
                            description: |-
                              The token's own audience, which must be among the operator's token audiences. The default is
                              `stsAudience`, or in GKE's form `PROJECT.svc.id.goog`.
                            nullable: true
                            type: string
                          name:
                            description: |-
                              One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
                              it.
                            type: string
                          stsAudience:
                            description: |-
                              The workload identity provider, as
                              `//iam.googleapis.com/projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME`.
                              On GKE it may be `identitynamespace:PROJECT.svc.id.goog:CLUSTER_URL`.
                            type: string
                        required:
                        - name
                        - stsAudience
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of serviceAccount and keySecretRef
                      rule: "(has(self.serviceAccount) ? 1 : 0) + (has(self.keySecretRef) ? 1 : 0) == 1"
                  caBundle:
                    description: |-
                      The certificates that vouch for every endpoint, in PEM or base64 of PEM. The default is the
                      operator's trust store.
                    nullable: true
                    type: string
                  endpoint:
                    description: >-
                      Secret Manager's URL, without `/v1`. The default is that of `location`, or the
                      global one.
                    nullable: true
                    type: string
                  iamCredentialsEndpoint:
                    description: >-
                      The URL of the IAM Service Account Credentials API, without `/v1`, for
                      `auth.impersonate`.
                    nullable: true
                    type: string
                  location:
                    description: >-
                      The location of regional secrets, such as `europe-west3`. The default is global
                      secrets.
                    nullable: true
                    type: string
                  namePrefix:
                    description: Put before every secret's ID, such as `team-a-`. It ends with `-` or `_`.
                    nullable: true
                    type: string
                  pollVersions:
                    description: |-
                      Whether a poll asks for each secret's version, which is free, and accesses only what has
                      changed. That needs `secretmanager.versions.get`, and uses the project's quota of 600 such
                      requests a minute. The default is false.
                    nullable: true
                    type: boolean
                  project:
                    description: The project's ID or number.
                    type: string
                  stsEndpoint:
                    description: >-
                      The URL of the Security Token Service, without `/v1`. It is sent the delegate's
                      token.
                    nullable: true
                    type: string
                  universeDomain:
                    description: The domain of a sovereign cloud. The default is `googleapis.com`.
                    nullable: true
                    type: string
                required:
                - auth
                - project
                type: object
              onePasswordConnect:
                description: A 1Password Connect server.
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
                        description: |-
                          The key. The default is `token`. It is `secretId` for a secret ID, `key.json` for a Google
                          key, and `clientSecret` for a client secret.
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
                description: |-
                  How often the store is read, such as `30s` or `1h`. The least is `1s`. The default is `60s`,
                  or `5m` for `gcp`, where a poll makes a call for each secret.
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
                                description: |-
                                  The key. The default is `token`. It is `secretId` for a secret ID, `key.json` for a Google
                                  key, and `clientSecret` for a client secret.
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
                            description: >-
                              One of the operator's token audiences that is not a cloud's. The default is the
                              first of those.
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
                            description: |-
                              The key. The default is `token`. It is `secretId` for a secret ID, `key.json` for a Google
                              key, and `clientSecret` for a client secret.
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
                  issuePaths:
                    description: |-
                      The paths at which a SyncedSecret may have credentials issued, such as `database/creds/app`
                      or `pki/issue/web`. The default is none.
                    items:
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          write MOUNT/creds/ROLE, MOUNT/static-creds/ROLE or MOUNT/issue/ROLE, with no
                          wildcard
                        rule: self.matches('^[^*+]+/(creds|static-creds?|issue)/[^*+/]+/?$')
                    maxItems: 256
                    type: array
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
            x-kubernetes-validations:
            - message: set exactly one of vault, onePasswordConnect, aws, gcp and azure
              rule: "(has(self.vault) ? 1 : 0) + (has(self.onePasswordConnect) ? 1 : 0) + (has(self.aws) ? 1 : 0) + (has(self.gcp) ? 1 : 0) + (has(self.azure) ? 1 : 0) == 1"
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
