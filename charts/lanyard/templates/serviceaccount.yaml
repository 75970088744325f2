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
    {{- with .Values.hubId }}
    lanyard.dev/hub-id: {{ quote . }}
    {{- end }}
