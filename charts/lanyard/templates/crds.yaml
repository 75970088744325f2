{{- /* Templates, because Helm never upgrades a chart's crds folder. Their annotations stop Helm and Argo CD from deleting them. */}}
{{- range (include "lanyard.declared" . | fromJson).crds }}
  {{- $crd := $.Files.Get (printf "generated/%s.yaml" .) | fromYaml }}
  {{- if and (dig $crd.spec.group true ($.Values.crds | default dict)) (include "lanyard.mayWrite" (list $ $crd)) }}
    {{- $_ := set $crd.metadata.labels "app.kubernetes.io/managed-by" $.Release.Service }}
---
{{ toYaml $crd }}
  {{- end }}
{{- end }}
