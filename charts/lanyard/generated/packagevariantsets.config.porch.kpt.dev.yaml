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
  name: packagevariantsets.config.porch.kpt.dev
spec:
  group: config.porch.kpt.dev
  names:
    kind: PackageVariantSet
    plural: packagevariantsets
    singular: packagevariantset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.variants
      name: Variants
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: A PackageVariant for each of many targets.
        properties:
          spec:
            description: One blueprint, and where its variants go.
            properties:
              serviceAccountName:
                description: >-
                  A delegate in this namespace, for the set's own references and those of its
                  variants.
                type: string
              targets:
                description: Where its variants go.
                items:
                  description: Exactly one way to choose targets, and how to make a variant for each.
                  properties:
                    objectSelector:
                      description: >-
                        A variant for each object that matches, by default in the Repository of its
                        name.
                      nullable: true
                      properties:
                        apiVersion:
                          description: Their `apiVersion`.
                          type: string
                        kind:
                          description: Their kind. Never Secret.
                          type: string
                        matchExpressions:
                          description: Conditions on labels that must all hold.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be there.
                          type: object
                        name:
                          description: Only the object of this name.
                          type: string
                        namespace:
                          description: The namespace. Another than this one needs a grant or a delegate.
                          type: string
                      type: object
                    repositories:
                      description: A variant for each package name in each of these.
                      items:
                        description: Packages in one Repository.
                        properties:
                          name:
                            description: The name of the Repository that gets the packages.
                            type: string
                          namespace:
                            description: Its namespace. The default is this one.
                            type: string
                          packageNames:
                            description: The packages. The default is one with the blueprint's name.
                            items:
                              type: string
                            type: array
                        required:
                        - name
                        type: object
                      type: array
                    repositorySelector:
                      description: A variant in each Repository that matches.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Conditions on labels that must all hold.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be there.
                          type: object
                        namespace:
                          description: The namespace. Another than this one needs a grant or a delegate.
                          type: string
                      type: object
                    template:
                      description: What goes in each variant's spec.
                      nullable: true
                      properties:
                        adoptionPolicy:
                          description: As in a PackageVariant.
                          type: string
                        annotationExprs:
                          description: More annotations, which override those.
                          items:
                            description: One entry of a map.
                            properties:
                              key:
                                description: The entry's key, as plain text.
                                type: string
                              keyExpr:
                                description: The key, as an expression.
                                type: string
                              value:
                                description: The entry's value, as plain text.
                                type: string
                              valueExpr:
                                description: The value, as an expression.
                                type: string
                            type: object
                          type: array
                        annotations:
                          additionalProperties:
                            type: string
                          description: As in a PackageVariant.
                          type: object
                        deletionPolicy:
                          description: As in a PackageVariant.
                          type: string
                        downstream:
                          description: The package to make.
                          properties:
                            namespace:
                              description: >-
                                Its namespace. The default is that of a listed or selected Repository, or else
                                this one.
                              type: string
                            package:
                              description: The package's name in that Repository.
                              type: string
                            packageExpr:
                              description: The package, as an expression.
                              type: string
                            repo:
                              description: The name of the Repository that gets the package.
                              type: string
                            repoExpr:
                              description: The Repository, as an expression that cannot use `repository`.
                              type: string
                          type: object
                        injectors:
                          description: The objects to inject.
                          items:
                            description: An object to inject, by exactly one of `name` and `nameExpr`.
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
                                description: The name of the object to inject.
                                type: string
                              nameExpr:
                                description: Its name, as an expression.
                                type: string
                              namespace:
                                description: Its namespace. The default is this one.
                                type: string
                              version:
                                description: The API version of the object to inject.
                                nullable: true
                                type: string
                            type: object
                          type: array
                        labelExprs:
                          description: More labels, which override those.
                          items:
                            description: One entry of a map.
                            properties:
                              key:
                                description: The entry's key, as plain text.
                                type: string
                              keyExpr:
                                description: The key, as an expression.
                                type: string
                              value:
                                description: The entry's value, as plain text.
                                type: string
                              valueExpr:
                                description: The value, as an expression.
                                type: string
                            type: object
                          type: array
                        labels:
                          additionalProperties:
                            type: string
                          description: As in a PackageVariant.
                          type: object
                        packageContext:
                          description: Changes to the package's context.
                          properties:
                            data:
                              additionalProperties:
                                type: string
                              description: The keys to set.
                              type: object
                            dataExprs:
                              description: More keys to set, which override those.
                              items:
                                description: One entry of a map.
                                properties:
                                  key:
                                    description: The entry's key, as plain text.
                                    type: string
                                  keyExpr:
                                    description: The key, as an expression.
                                    type: string
                                  value:
                                    description: The entry's value, as plain text.
                                    type: string
                                  valueExpr:
                                    description: The value, as an expression.
                                    type: string
                                type: object
                              type: array
                            removeKeyExprs:
                              description: More keys to remove, as expressions.
                              items:
                                type: string
                              type: array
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
                                description: One entry of a pipeline.
                                properties:
                                  configMap:
                                    additionalProperties:
                                      type: string
                                    description: Its configuration, in place of `configPath`.
                                    type: object
                                  configMapExprs:
                                    description: More entries of `configMap`, which override those.
                                    items:
                                      description: One entry of a map.
                                      properties:
                                        key:
                                          description: The entry's key, as plain text.
                                          type: string
                                        keyExpr:
                                          description: The key, as an expression.
                                          type: string
                                        value:
                                          description: The entry's value, as plain text.
                                          type: string
                                        valueExpr:
                                          description: The value, as an expression.
                                          type: string
                                      type: object
                                    type: array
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
                                description: One entry of a pipeline.
                                properties:
                                  configMap:
                                    additionalProperties:
                                      type: string
                                    description: Its configuration, in place of `configPath`.
                                    type: object
                                  configMapExprs:
                                    description: More entries of `configMap`, which override those.
                                    items:
                                      description: One entry of a map.
                                      properties:
                                        key:
                                          description: The entry's key, as plain text.
                                          type: string
                                        keyExpr:
                                          description: The key, as an expression.
                                          type: string
                                        value:
                                          description: The entry's value, as plain text.
                                          type: string
                                        valueExpr:
                                          description: The value, as an expression.
                                          type: string
                                      type: object
                                    type: array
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
                      type: object
                  type: object
                type: array
              upstream:
                description: The blueprint from which every variant of the set is made.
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
            description: Whether the set has its variants.
            nullable: true
            properties:
              conditions:
                description: "`Ready` is true while each target has its variant, however those are doing."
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
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              pendingRemoval:
                description: "The variants that no target asks for any more: the 100 that are deleted first."
                items:
                  description: >-
                    A variant that waits out the operator's `--removal-delay`. It stays if it is
                    selected again.
                  properties:
                    removeAt:
                      description: The earliest time at which it is deleted.
                      format: date-time
                      type: string
                    variant:
                      description: The PackageVariant's name.
                      type: string
                  required:
                  - removeAt
                  - variant
                  type: object
                type: array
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
              variants:
                description: How many variants it has.
                format: int64
                nullable: true
                type: integer
            type: object
        title: PackageVariantSet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
