{{- if and .Values.image.repository .Values.providerFile }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-providers" .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lanyard.labels" . | nindent 4 }}
data:
  providers.json: {{ toJson .Values.providerFile | quote }}
{{- end }}
