{{- /* Templates, because Helm never upgrades a chart's crds folder. Their annotations stop Helm, Argo CD and Flux from deleting them. */}}
{{- $declared := include "lanyard.declared" . | fromJson }}
{{- range $declared.crds }}
  {{- $crd := $.Files.Get (printf "generated/%s.yaml" .) | fromYaml }}
  {{- if and (include "lanyard.wantsGroup" (list $ $crd.spec.group)) (include "lanyard.mayWrite" (list $ $crd)) (not (include "lanyard.takenOver" $crd)) }}
    {{- $_ := set $crd.metadata.labels "app.kubernetes.io/managed-by" $.Release.Service }}
---
{{ toYaml $crd }}
  {{- else if hasKey $declared.wholeCrds $crd.metadata.name }}
    {{- with lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
      {{- $ours := first $crd.spec.versions }}
      {{- $served := dict }}
      {{- $stored := dict }}
      {{- range .spec.versions }}
        {{- if and .served (eq .name $ours.name) }}{{ $served = .schema.openAPIV3Schema }}{{ end }}
        {{- if .storage }}{{ $stored = .schema.openAPIV3Schema }}{{ end }}
      {{- end }}
      {{- $converts := eq (dig "spec" "conversion" "strategy" "" .) "Webhook" }}
      {{- range list $served (ternary $served $stored $converts) }}
        {{- with include "lanyard.missingFields" (list $ours.schema.openAPIV3Schema . "") }}
          {{- fail (printf "CRD %s is not this release's and would drop the field %s, which the %s module needs; run `kubectl replace -f generated/%[1]s.yaml` in this chart's folder, or use `lanyard install --take-over-crds` in place of Helm" $crd.metadata.name (splitList " " . | first) (get $declared.wholeCrds $crd.metadata.name)) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
