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
  name: deliveryrecords.lanyard.dev
spec:
  group: lanyard.dev
  names:
    kind: DeliveryRecord
    plural: deliveryrecords
    singular: deliveryrecord
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Where the copies of one SyncedSecret were sent. The operator writes it in its
          own namespace before each delivery, and removes no copy that it does not list.
        properties:
          spec:
            description: Where the copies of one SyncedSecret were sent.
            properties:
              copies:
                description: >-
                  Each Secret that may exist on another cluster. It is listed here before it is
                  written.
                items:
                  description: |-
                    A Secret on another cluster, in one or more namespaces. The hub's other namespaces are recorded
                    as the cluster `(hub)`, with no inventory.
                  properties:
                    cluster:
                      description: The name of the cluster's ClusterProfile.
                      type: string
                    inventory:
                      description: The namespace of the cluster's ClusterProfile.
                      type: string
                    leaving:
                      description: "Whether the copy is due for removal: its SyncedSecret is gone, or its delay has passed."
                      type: boolean
                    namespaces:
                      description: The namespaces that may hold it. The default is the owner's alone.
                      nullable: true
                      properties:
                        any:
                          description: |-
                            Whether a selector was used, so that any namespace may hold it. Those are not listed, since
                            they would not fit. Their copies are found by the marks that they carry.
                          type: boolean
                        names:
                          description: Those that were asked for by name.
                          items:
                            type: string
                          type: array
                      type: object
                    profileMissingSince:
                      description: >-
                        When the cluster lost its ClusterProfile, unless it has been selected again
                        since.
                      format: date-time
                      nullable: true
                      type: string
                    secret:
                      description: The Secret's name.
                      type: string
                    unwantedSince:
                      description: Since when the SyncedSecret, which still exists, has not wanted the copy.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - cluster
                  - inventory
                  - secret
                  type: object
                type: array
              deletionPolicy:
                description: Its deletion policy, as last seen.
                enum:
                - Delete
                - Retain
                type: string
              epoch:
                description: |-
                  Rises whenever copies that were due for removal are asked for again. Copies carry it, so
                  that a record restored from a backup cannot remove a later delivery.
                format: uint32
                minimum: 0.0
                type: integer
              syncedSecret:
                description: The object whose copies are recorded here.
                properties:
                  kind:
                    description: The object's kind. The default is `SyncedSecret`.
                    nullable: true
                    type: string
                  name:
                    description: The name of the object that asks for the copies.
                    type: string
                  namespace:
                    description: Its namespace, which is also that of the copies that name no others.
                    type: string
                  uid:
                    description: Its UID, as last seen.
                    type: string
                required:
                - name
                - namespace
                - uid
                type: object
              unwantedOnHub:
                description: The SyncedSecret's Secrets on the hub that are no longer wanted.
                items:
                  description: A Secret on the hub that waits for its removal.
                  properties:
                    secret:
                      description: The Secret's name.
                      type: string
                    since:
                      description: Since when the SyncedSecret has not wanted it.
                      format: date-time
                      type: string
                  required:
                  - secret
                  - since
                  type: object
                type: array
            required:
            - copies
            - deletionPolicy
            - epoch
            - syncedSecret
            type: object
        required:
        - spec
        title: DeliveryRecord
        type: object
    served: true
    storage: true
