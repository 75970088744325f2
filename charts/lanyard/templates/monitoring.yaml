{{- $monitoring := .Values.monitoring | default dict }}
{{- $labels := merge (include "lanyard.labels" . | fromYaml) ($monitoring.labels | default dict) }}
{{- if and .Values.image.repository $monitoring.serviceMonitor }}
apiVersion: v1
kind: Service
metadata:
  name: lanyard-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lanyard.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "lanyard.selector" . | nindent 4 }}
  ports: [{name: admin, port: 8081, targetPort: admin}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  jobLabel: lanyard.dev/install
  selector:
    matchLabels:
      {{- include "lanyard.selector" . | nindent 6 }}
  # A metric's own namespace label is that of the object that it is about.
  endpoints: [{port: admin, honorLabels: true}]
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "alerts.yaml" | replace "$instance" .Release.Name | replace "$seconds" (mul $monitoring.expiryHours 3600 | toString) | nindent 2 }}
{{- end }}
