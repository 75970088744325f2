{{- /* The admission policies that limit the operator, and then the bindings that give it rights. */}}
{{- $declared := include "lanyard.declared" . | fromJson }}
{{- $labels := include "lanyard.labels" . | fromYaml }}
{{- $objects := list }}

{{- range $name, $spec := $declared.policies }}
  {{- $common := dict "apiVersion" "admissionregistration.k8s.io/v1" "metadata" (dict "name" $name "labels" $labels) }}
  {{- $objects = append $objects (merge (dict "kind" "ValidatingAdmissionPolicy" "spec" $spec) $common) }}
  {{- $binding := dict "policyName" $name "validationActions" (list "Deny") }}
  {{- $objects = append $objects (merge (dict "kind" "ValidatingAdmissionPolicyBinding" "spec" $binding) $common) }}
{{- end }}

{{- /* Where each of the operator's roles is bound. The empty name stands for the whole cluster. */}}
{{- $places := dict
  "watched" (include "lanyard.bound" . | splitList ",")
  "inventory" (include "lanyard.inventory" . | splitList ",")
  "own" (list .Release.Namespace)
  "cluster" (list "")
  "hub-id" (list "kube-system") }}
{{- $missing := include "lanyard.missing" . | splitList "," | compact }}
{{- range $part, $_ := $declared.roles }}
  {{- $name := printf "%s:%s" $.Release.Name $part }}
  {{- range $namespace := index $places $part }}
    {{- $metadata := dict "name" $name "labels" $labels }}
    {{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
    {{- if not (has $namespace $missing) }}
      {{- $objects = append $objects (dict
        "apiVersion" "rbac.authorization.k8s.io/v1"
        "kind" (empty $namespace | ternary "ClusterRoleBinding" "RoleBinding")
        "metadata" $metadata
        "roleRef" (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "ClusterRole" "name" $name)
        "subjects" (list (dict "kind" "ServiceAccount" "name" $.Release.Name "namespace" $.Release.Namespace))) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /*
Helm applies objects by kind, with policies last, but keeps the order within a List. A hook would
not do: Helm neither upgrades nor uninstalls what a hook made.
*/}}
{{- if include "lanyard.live" . }}
  {{- $objects = list (dict "apiVersion" "v1" "kind" "List" "items" $objects) }}
{{- end }}
{{- range $objects }}
---
{{ toYaml . }}
{{- end }}
