{{- /* Templates, because Helm never upgrades a chart's crds folder. Their annotations stop Helm and Argo CD from deleting them. */}}
{{- range (include "lanyard.declared" . | fromJson).crds }}
  {{- $crd := $.Files.Get (printf "generated/%s.yaml" .) | fromYaml }}
  {{- $found := lookup $crd.apiVersion $crd.kind "" . }}
  {{- $ours := and
    (eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $found) $.Release.Service)
    (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) $.Release.Name)
    (eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $found) $.Release.Namespace) }}
  {{- if and (dig $crd.spec.group true ($.Values.crds | default dict)) (or (not $found) $ours) }}
    {{- $_ := set $crd.metadata.labels "app.kubernetes.io/managed-by" $.Release.Service }}
---
{{ toYaml $crd }}
  {{- end }}
{{- end }}
