{{- /* What helm uninstall does and says. A tool that only renders the chart runs no such command. */}}
{{- $modules := (include "lanyard.declared" . | fromJson).modules }}
{{- $live := include "lanyard.live" . }}

{{- /* The only thing that helm uninstall prints is the names of the objects that it keeps. */}}
{{- $notice := dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" (dict
  "name" "added-clusters-stay-attached-until-lanyard-cluster-remove"
  "namespace" .Release.Namespace
  "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- if and $live (has "access" $modules) (include "lanyard.mayWrite" (list . $notice)) }}
---
{{ toYaml $notice }}
data:
  README: |
    helm uninstall keeps the cluster credentials in this namespace, and the accounts and copies on
    the clusters. Nothing renews those tokens afterwards. To detach a cluster, before or after:
      lanyard cluster remove CLUSTER --keep-copies --name {{ .Release.Name }} --namespace {{ .Release.Namespace }}
{{- end }}

{{- /* With no operator, a PackageVariant's finalizer would keep a deleted namespace Terminating. */}}
{{- if and $live (has "packages" $modules) .Values.image.repository }}
{{- $name := printf "%s-release" .Release.Name | quote }}
{{- $role := printf "%s:release-variants" .Release.Name | quote }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $before := merge (dict "helm.sh/hook-weight" "-1") $hook | toJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ $before }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  annotations: {{ $before }}
rules:
- {apiGroups: [config.porch.kpt.dev], resources: [packagevariants], verbs: [get, list, patch]}
# These show which variants another instance still serves.
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [list]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
- {apiGroups: [""], resources: [namespaces], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  annotations: {{ $before }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
spec:
  backoffLimit: 3
  template:
    spec:
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      securityContext: {{ include "lanyard.podSecurity" . }}
      containers:
      - name: lanyard
        image: {{ include "lanyard.image" . | quote }}
        args:
        - uninstall
        - --variants-only
        {{- with include "lanyard.set" .Values.watchNamespaces }}
        - --watch-namespaces={{ . }}
        {{- end }}
        {{- with .Values.watchSelector }}
        - {{ print "--watch-selector=" . | quote }}
        {{- end }}
        {{- if .Values.resources }}
        resources: {{ include "lanyard.resources" . }}
        {{- end }}
        securityContext: {{ include "lanyard.containerSecurity" . }}
{{- end }}
