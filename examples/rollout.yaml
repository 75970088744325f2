# The Secret team-a/shop, whose changes reach staging before production. Apply it on the hub.
#
# It needs secret-source.yaml and reference-grant.yaml. A wave is healthy once the workloads that were
# restarted for the change are available again, so add the clusters with --allow-restarts and annotate
# the workloads lanyard.dev/auto-restart=true. `lanyard rollout status shop -n team-a` shows the waves.
apiVersion: lanyard.dev/v1alpha1
kind: SyncedSecret
metadata: {name: shop, namespace: team-a}
spec:
  from:
  - sourceRef: {name: vault}
    path: apps/shop
    keys: {password: DB_PASSWORD}
  target: {local: false} # the hub needs no copy
  clusters: {namespace: fleet}
  rollout:
    timeout: 10m # a wave that is unhealthy for this long halts the rollout
    waves:
    - selector: {matchLabels: {env: staging}}
      # pause: 30m # how long staging must stay healthy
    - selector: {matchLabels: {env: prod}}
      # approval: true # wait for `lanyard rollout approve` too
