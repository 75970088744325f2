{{- /* The roles. Their bindings are in bindings.yaml. */}}
{{- $aggregatedTo := dict "edit" (list "admin" "edit") "view" (list "view") }}
{{- range $part, $rules := (include "lanyard.declared" . | fromJson).roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s" $.Release.Name $part | quote }}
  labels:
    {{- include "lanyard.labels" $ | nindent 4 }}
    {{- range index $aggregatedTo $part }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
{{ toYaml $rules }}
{{- end }}
