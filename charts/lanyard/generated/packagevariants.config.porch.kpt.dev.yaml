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
  name: packagevariants.config.porch.kpt.dev
spec:
  group: config.porch.kpt.dev
  names:
    kind: PackageVariant
    plural: packagevariants
    singular: packagevariant
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.downstreamTargets[0].name
      name: Revision
      type: string
    - jsonPath: .status.downstreamTargets[0].lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="GatesMet")].status
      name: Gates met
      type: string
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
        description: One downstream package that follows a blueprint.
        properties:
          spec:
            description: The blueprint, the package to make of it, and how the two differ.
            properties:
              adoptionPolicy:
                description: "`adoptNone`, the default, or `adoptExisting` to take over a package that has no owner."
                type: string
              annotations:
                additionalProperties:
                  type: string
                description: "`approval.nephio.org/policy`, as `initial` or `always`, publishes drafts that meet their gates."
                type: object
              deletionPolicy:
                description: |-
                  `delete`, the default, removes drafts and proposes the deletion of published revisions.
                  `orphan` leaves Git as it is.
                type: string
              downstream:
                description: The package to make.
                properties:
                  namespace:
                    description: >-
                      Its namespace. Another than this one needs a grant or a delegate, and
                      `writableFrom`.
                    type: string
                  package:
                    description: The package's path in it.
                    type: string
                  repo:
                    description: The name of the Repository that gets the package.
                    type: string
                type: object
              injectors:
                description: The objects to put in the package's injection points, in order of preference.
                items:
                  description: >-
                    An object for each injection point that has all of the group, version and kind
                    that this sets.
                  properties:
                    group:
                      description: Its API group. The empty string is the core group.
                      nullable: true
                      type: string
                    kind:
                      description: The kind of the object to inject.
                      nullable: true
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: Its namespace. Another than this one needs a grant or a delegate.
                      type: string
                    version:
                      description: The API version of the object to inject.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              labels:
                additionalProperties:
                  type: string
                description: Kept for Porch, which puts them on its PackageRevisions.
                type: object
              packageContext:
                description: Changes to the package's `package-context.yaml`.
                properties:
                  data:
                    additionalProperties:
                      type: string
                    description: The keys to set.
                    type: object
                  removeKeys:
                    description: The keys to remove.
                    items:
                      type: string
                    type: array
                type: object
              pipeline:
                description: Functions to run before the package's own.
                properties:
                  mutators:
                    description: Those that change the package.
                    items:
                      description: One entry of a Kptfile's pipeline.
                      properties:
                        configMap:
                          additionalProperties:
                            type: string
                          description: Its configuration, in place of `configPath`.
                          type: object
                        configPath:
                          description: The file in the package that configures it.
                          type: string
                        exclude:
                          description: It is not given the objects that match any of these.
                          items:
                            description: Matches the objects that have all that it sets.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations.
                                type: object
                              apiVersion:
                                description: The `apiVersion`.
                                type: string
                              kind:
                                description: Matches the resources of this kind.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels.
                                type: object
                              name:
                                description: Matches the resources with this name.
                                type: string
                              namespace:
                                description: Matches the resources in this namespace.
                                type: string
                            type: object
                          type: array
                        exec:
                          description: A program. Lanyard never runs one that a package names.
                          type: string
                        image:
                          description: >-
                            The function's image. Lanyard runs code of its own, or a mapped program, in its
                            place.
                          type: string
                        name:
                          description: A name for the entry.
                          type: string
                        selectors:
                          description: It is given the objects that match any of these. The default is all.
                          items:
                            description: Matches the objects that have all that it sets.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations.
                                type: object
                              apiVersion:
                                description: The `apiVersion`.
                                type: string
                              kind:
                                description: Matches the resources of this kind.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels.
                                type: object
                              name:
                                description: Matches the resources with this name.
                                type: string
                              namespace:
                                description: Matches the resources in this namespace.
                                type: string
                            type: object
                          type: array
                        tag:
                          description: The image's tag.
                          type: string
                      type: object
                    type: array
                  validators:
                    description: Those that check it.
                    items:
                      description: One entry of a Kptfile's pipeline.
                      properties:
                        configMap:
                          additionalProperties:
                            type: string
                          description: Its configuration, in place of `configPath`.
                          type: object
                        configPath:
                          description: The file in the package that configures it.
                          type: string
                        exclude:
                          description: It is not given the objects that match any of these.
                          items:
                            description: Matches the objects that have all that it sets.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations.
                                type: object
                              apiVersion:
                                description: The `apiVersion`.
                                type: string
                              kind:
                                description: Matches the resources of this kind.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels.
                                type: object
                              name:
                                description: Matches the resources with this name.
                                type: string
                              namespace:
                                description: Matches the resources in this namespace.
                                type: string
                            type: object
                          type: array
                        exec:
                          description: A program. Lanyard never runs one that a package names.
                          type: string
                        image:
                          description: >-
                            The function's image. Lanyard runs code of its own, or a mapped program, in its
                            place.
                          type: string
                        name:
                          description: A name for the entry.
                          type: string
                        selectors:
                          description: It is given the objects that match any of these. The default is all.
                          items:
                            description: Matches the objects that have all that it sets.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Annotations.
                                type: object
                              apiVersion:
                                description: The `apiVersion`.
                                type: string
                              kind:
                                description: Matches the resources of this kind.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                description: Labels.
                                type: object
                              name:
                                description: Matches the resources with this name.
                                type: string
                              namespace:
                                description: Matches the resources in this namespace.
                                type: string
                            type: object
                          type: array
                        tag:
                          description: The image's tag.
                          type: string
                      type: object
                    type: array
                type: object
              serviceAccountName:
                description: >-
                  A delegate in this namespace, whose own rights allow the references that no
                  grant does.
                type: string
              upstream:
                description: The blueprint from which the package is made.
                properties:
                  namespace:
                    description: Its namespace. Another than this one needs a grant or a delegate.
                    type: string
                  package:
                    description: The package's path in it.
                    type: string
                  repo:
                    description: The name of the Repository that holds the blueprint.
                    type: string
                  revision:
                    description: "The published revision: 3 for the tag `v3`."
                    format: int64
                    type: integer
                  workspaceName:
                    description: A published revision's workspace, or the branch's name for its tip.
                    type: string
                type: object
            type: object
          status:
            description: What Git holds for the variant.
            nullable: true
            properties:
              conditions:
                description: |-
                  `Ready` is true while Git holds what the spec asks for, published or not. `GatesMet` says
                  whether it may be published, and `Stalled` whether the spec has to be mended.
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
              downstream:
                description: Where they are.
                nullable: true
                properties:
                  branch:
                    description: The branch on which that Repository publishes.
                    type: string
                  directory:
                    description: Its folder of packages.
                    type: string
                  namespace:
                    description: The Repository's namespace.
                    type: string
                  package:
                    description: The package's path in it.
                    type: string
                  repo:
                    description: The name of the Repository that the package was written to.
                    type: string
                  url:
                    description: The Git repository's address.
                    type: string
                required:
                - branch
                - namespace
                - package
                - repo
                - url
                type: object
              downstreamTargets:
                description: The drafts and proposals, or else the latest published revision.
                items:
                  description: One revision of the downstream package.
                  properties:
                    commit:
                      description: The commit that holds this revision.
                      type: string
                    lifecycle:
                      description: "`Draft`, `Proposed`, `Published` or `DeletionProposed`."
                      nullable: true
                      type: string
                    name:
                      description: "`<repository>.<package>.<workspace>`, as Porch names it."
                      type: string
                    ref:
                      description: Its branch or tag.
                      type: string
                    renderStatus:
                      description: Kept for Porch. Lanyard reports a failed render in `Ready`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              refusedReference:
                description: The reference that `Ready` reports as refused, if that is why it is false.
                nullable: true
                properties:
                  group:
                    description: The API group, which is empty for the core group.
                    type: string
                  kind:
                    description: The kind, such as `Repository` or `ConfigMap`.
                    type: string
                  name:
                    description: The object's name. A selector has none.
                    nullable: true
                    type: string
                  namespace:
                    description: The namespace that the reference points into.
                    type: string
                required:
                - group
                - kind
                - namespace
                type: object
            type: object
        title: PackageVariant
        type: object
    served: true
    storage: true
    subresources:
      status: {}
