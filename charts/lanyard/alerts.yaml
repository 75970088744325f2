# Prometheus rules. The chart fills in the release's name and monitoring.expiryHours.
groups:
- name: lanyard
  rules:
  - alert: LanyardSecretStale
    # Without the reason, so that a failure whose cause changes still counts as one. A pause and a
    # rollout are no failures, or have the next two alerts.
    expr: >-
      max by (job, kind, namespace, name) (lanyard_not_ready{job="$instance", kind=~"SyncedSecret|OnePasswordItem|Restarts",
      reason!~"Suspended|RolloutInProgress|AwaitingApproval|RolloutHalted|RolloutBlocked"})
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: >-
        {{ if eq $labels.kind "Restarts" }}Workloads in namespace {{ $labels.namespace }} cannot be restarted, and keep old values
        {{- else }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not being kept current{{ end }}
      description: >-
        {{ if eq $labels.kind "Restarts" }}Run kubectl get syncedsecrets,onepassworditems,events -n {{ $labels.namespace }}
        {{- else }}Run lanyard explain {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.namespace }}{{ end }}
  - alert: LanyardRolloutStopped
    expr: max by (job, namespace, name) (lanyard_not_ready{job="$instance", kind="SyncedSecret", reason=~"RolloutHalted|RolloutBlocked"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The rollout of SyncedSecret {{ $labels.namespace }}/{{ $labels.name }} has stopped, and later waves keep the old value"
      description: "Run lanyard rollout status {{ $labels.name }} -n {{ $labels.namespace }}"
  - alert: LanyardSecretWaiting
    expr: max by (job, namespace, name, reason) (lanyard_not_ready{job="$instance", kind="SyncedSecret", reason=~"Suspended|AwaitingApproval"})
    for: 24h
    labels: {severity: info}
    annotations:
      summary: >-
        SyncedSecret {{ $labels.namespace }}/{{ $labels.name }} has been
        {{ if eq $labels.reason "Suspended" }}suspended{{ else }}waiting for approval{{ end }} for a day
      description: "Run lanyard status {{ $labels.name }} -n {{ $labels.namespace }}"
  - alert: LanyardIssuedCredentialAtRisk
    expr: max by (job, namespace, name) (lanyard_issued_credential_at_risk{job="$instance"}) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "An issued credential of SyncedSecret {{ $labels.namespace }}/{{ $labels.name }} may end while it is in use"
      description: "Run lanyard status {{ $labels.name }} -n {{ $labels.namespace }} to see its deadline"
  - alert: LanyardRevocationFailing
    expr: max by (job, namespace, name) (lanyard_not_ready{job="$instance", kind="Revocation"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A credential that was issued for namespace {{ $labels.namespace }} cannot be revoked, and may still work"
      description: "Run kubectl get events -n {{ $labels.namespace }} --field-selector reason=RevocationFailed"
  - alert: LanyardClusterRenewalOverdue
    expr: time() - max by (job, cluster) (lanyard_credential_renewal_timestamp_seconds{job="$instance"}) > 900
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The token for cluster {{ $labels.cluster }} is overdue for renewal"
      description: "Run lanyard cluster list to see why"
  - alert: LanyardClusterCredentialExpiring
    # A token that is renewed may last only a day, and has the alert above.
    expr: >-
      max by (job, cluster) (lanyard_credential_expiry_timestamp_seconds{job="$instance"}) - time() < $seconds
      unless on (job, cluster) lanyard_credential_renewal_timestamp_seconds{job="$instance"}
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The credential for cluster {{ $labels.cluster }} ends soon, or has ended"
      description: "Run lanyard cluster list to see why it is not renewed"
  - alert: LanyardPeeringCredentialExpiring
    expr: max by (job, role, peer) (lanyard_peering_expiry_timestamp_seconds{job="$instance"}) - time() < $seconds
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The credential of the peering with {{ $labels.peer }} ends soon, or has ended"
      description: "Run lanyard peering status {{ $labels.peer }}"
  - alert: LanyardPermissionMissing
    expr: >-
      count by (job, namespace) (lanyard_watch_failing{job="$instance", cluster=""})
      or count by (job, namespace) (lanyard_not_ready{job="$instance", reason="Forbidden"})
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "The operator cannot read or write {{ with $labels.namespace }}in namespace {{ . }}{{ else }}across the cluster{{ end }}"
      description: "Run lanyard doctor; a binding or a CRD is likely to be missing"
  - alert: LanyardNoLeader
    expr: absent(lanyard_leader{job="$instance"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No replica of $instance is acting"
      description: "Run lanyard doctor"
