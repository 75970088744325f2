{{- $declared := include "lanyard.declared" . | fromJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lanyard.labels" . | nindent 4 }}
  annotations:
    lanyard.dev/inventory-namespaces: {{ include "lanyard.inventory" . | quote }}
    lanyard.dev/modules: {{ join "," $declared.modules | quote }}
    lanyard.dev/watch-namespaces: {{ include "lanyard.set" .Values.watchNamespaces | quote }}
    lanyard.dev/rbac-scope: {{ quote .Values.rbac.scope }}
    lanyard.dev/delegate-accounts: {{ include "lanyard.set" .Values.delegateAccounts | quote }}
    lanyard.dev/token-audiences: {{ join "," .Values.tokenAudiences | quote }}
    {{- range $flag, $setting := $declared.settings }}
    {{- if eq .passing "scope" }}
    lanyard.dev/{{ $flag }}: {{ quote .text }}
    {{- end }}
    {{- end }}
    {{- with (.Values.serviceAccount).annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- with .Values.hubId }}
    lanyard.dev/hub-id: {{ quote . }}
    {{- end }}
