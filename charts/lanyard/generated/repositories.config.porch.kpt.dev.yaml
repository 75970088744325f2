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
  name: repositories.config.porch.kpt.dev
spec:
  group: config.porch.kpt.dev
  names:
    kind: Repository
    plural: repositories
    shortNames:
    - repo
    singular: repository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.git.repo
      name: Address
      type: string
    - jsonPath: .spec.git.branch
      name: Branch
      type: string
    - jsonPath: .spec.deployment
      name: Deployment
      type: boolean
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
        description: A folder of packages on one branch of a Git repository.
        properties:
          spec:
            description: Where the packages are, and who may write there.
            properties:
              content:
                description: Only `Package`.
                type: string
              deployment:
                description: >-
                  Whether its packages are deployed. One that is cloned into it gets its own name
                  as context.
                type: boolean
              description:
                description: For people.
                type: string
              git:
                description: The Git repository.
                nullable: true
                properties:
                  author:
                    description: The author of the operator's commits.
                    type: string
                  branch:
                    default: main
                    description: The branch that holds published packages. The default is `main`.
                    type: string
                  createBranch:
                    description: Whether a missing branch is created.
                    type: boolean
                  directory:
                    description: The folder that holds the packages. The default is the root.
                    type: string
                  email:
                    description: That author's address.
                    type: string
                  repo:
                    description: An http, https or ssh URL, or `user@host:path`.
                    type: string
                  secretRef:
                    description: |-
                      A Secret in this namespace with `username` and `password`, or `bearerToken`, or
                      `ssh-privatekey` and `known_hosts`. It may also hold `ca.crt`.
                    nullable: true
                    properties:
                      name:
                        description: The name of a Secret in the Repository's namespace.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - repo
                type: object
              oci:
                description: Kept for Porch. Lanyard serves no registry.
                nullable: true
                properties:
                  registry:
                    description: The address of the OCI registry.
                    type: string
                  secretRef:
                    description: The Secret that holds the registry's credential.
                    nullable: true
                    properties:
                      name:
                        description: The name of a Secret in the Repository's namespace.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - registry
                type: object
              sync:
                description: When the repository is looked at.
                nullable: true
                properties:
                  runOnceAt:
                    description: One more look, at this time.
                    format: date-time
                    nullable: true
                    type: string
                  schedule:
                    description: "`@every 10s` replaces the operator's `--repository-interval`. A cron expression does not."
                    type: string
                type: object
              type:
                description: Only `git` is served.
                type: string
              writableFrom:
                description: >-
                  The other namespaces whose PackageVariants may push here, given a grant or a
                  delegate too.
                items:
                  type: string
                type: array
            type: object
          status:
            description: What the operator last saw of the repository.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true while the repository can be read."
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
              gitCommitHash:
                description: The tip of the branch.
                nullable: true
                type: string
              lastFullSyncTime:
                description: When the tip was first seen.
                format: date-time
                nullable: true
                type: string
              nextFullSyncTime:
                description: Kept for Porch. Lanyard does not set it, since it writes nothing at rest.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              observedRunOnceAt:
                description: The last `spec.sync.runOnceAt` that was carried out.
                format: date-time
                nullable: true
                type: string
              packageCount:
                description: How many packages the branch holds.
                format: int64
                nullable: true
                type: integer
            type: object
        title: Repository
        type: object
        x-kubernetes-validations:
        - message: >-
            spec.type cannot change; create another Repository, or delete this one and
            create it again
          rule: "!oldSelf.?spec.?type.hasValue() || (oldSelf.?spec.?type.orValue('') == '' ? self.?spec.?type.orValue('') == '' : self.?spec.?type.hasValue() && self.spec.type == oldSelf.spec.type)"
        - message: >-
            spec.git.repo cannot change; create another Repository, or delete this one and
            create it again
          rule: "!oldSelf.?spec.?git.hasValue() || (oldSelf.?spec.?git.?repo.orValue('') == '' ? self.?spec.?git.?repo.orValue('') == '' : self.?spec.?git.?repo.hasValue() && self.spec.git.repo == oldSelf.spec.git.repo)"
        - message: >-
            spec.git.branch cannot change; create another Repository, or delete this one
            and create it again
          rule: "!oldSelf.?spec.?git.hasValue() || (oldSelf.?spec.?git.?branch.orValue('') == '' ? self.?spec.?git.?branch.orValue('') == '' : self.?spec.?git.?branch.hasValue() && self.spec.git.branch == oldSelf.spec.git.branch)"
        - message: >-
            spec.git.directory cannot change; create another Repository, or delete this one
            and create it again
          rule: "!oldSelf.?spec.?git.hasValue() || (oldSelf.?spec.?git.?directory.orValue('') == '' ? self.?spec.?git.?directory.orValue('') == '' : self.?spec.?git.?directory.hasValue() && self.spec.git.directory == oldSelf.spec.git.directory)"
    served: true
    storage: true
    subresources:
      status: {}
