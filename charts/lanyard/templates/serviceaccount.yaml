apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lanyard.labels" . | nindent 4 }}
  annotations:
    lanyard.dev/inventory-namespaces: {{ include "lanyard.inventory" . | quote }}
    lanyard.dev/modules: {{ join "," (include "lanyard.declared" . | fromJson).modules | quote }}
    lanyard.dev/watch-namespaces: {{ include "lanyard.set" .Values.watchNamespaces | quote }}
    lanyard.dev/rbac-scope: {{ quote .Values.rbac.scope }}
    lanyard.dev/delegate-accounts: {{ include "lanyard.set" .Values.delegateAccounts | quote }}
    lanyard.dev/token-audiences: {{ join "," .Values.tokenAudiences | quote }}
    lanyard.dev/injectable-kinds: {{ include "lanyard.set" .Values.injectableKinds | quote }}
    lanyard.dev/slice-role: {{ quote .Values.peering.sliceRole }}
    {{- with (.Values.serviceAccount).annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- with .Values.hubId }}
    lanyard.dev/hub-id: {{ quote . }}
    {{- end }}
