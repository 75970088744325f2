{{- /* The roles that providers bind their peers to. Like the CRDs, they outlive the release. */}}
{{- range (include "lanyard.declared" . | fromJson).shared }}
  {{- if and $.Values.peering.sharedRoles (include "lanyard.mayWrite" (list $ .)) }}
    {{- $_ := set .metadata.labels "app.kubernetes.io/managed-by" $.Release.Service }}
---
{{ toYaml . }}
  {{- end }}
{{- end }}
