{{- /* Where each of the operator's roles is bound. The empty name stands for the whole cluster. */}}
{{- $places := dict
  "watched" (include "lanyard.bound" . | splitList ",")
  "inventory" (include "lanyard.inventory" . | splitList ",")
  "own" (list .Release.Namespace)
  "cluster" (list "")
  "hub-id" (list "kube-system") }}
{{- $aggregatedTo := dict "edit" (list "admin" "edit") "view" (list "view") }}
{{- $missing := include "lanyard.missing" . | splitList "," | compact }}

{{- range $part, $rules := (include "lanyard.declared" . | fromJson).roles }}
{{- $name := printf "%s:%s" $.Release.Name $part | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "lanyard.labels" $ | nindent 4 }}
    {{- range index $aggregatedTo $part }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
{{ toYaml $rules }}

{{- range $namespace := index $places $part }}
{{- if not (has $namespace $missing) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "lanyard.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ $.Release.Name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
