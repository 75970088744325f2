{{- /* The roles that providers bind their peers to. Like the CRDs, they outlive the release. */}}
{{- range (include "lanyard.declared" . | fromJson).shared }}
  {{- /* Liqo has a role of this name, so without a view of the cluster it goes with Liqo's CRDs. */}}
  {{- $safe := or (not (hasPrefix "liqo-" .metadata.name)) (include "lanyard.live" $) (include "lanyard.wantsGroup" (list $ "authentication.liqo.io")) }}
  {{- if and $.Values.peering.sharedRoles $safe (include "lanyard.mayWrite" (list $ .)) }}
    {{- $_ := set .metadata.labels "app.kubernetes.io/managed-by" $.Release.Service }}
---
{{ toYaml . }}
  {{- end }}
{{- end }}
