{{- /* The twin of crates/install/src/deployment.rs. A test compares the two. */}}
{{- if .Values.image.repository }}
{{- $declared := include "lanyard.declared" . | fromJson }}
{{- $providers := .Values.providerFile }}
{{- $args := list }}
{{- $env := list }}
{{- $volumes := .Values.volumes | default list }}
{{- $mounts := .Values.volumeMounts | default list }}
{{- if $providers }}
  {{- $volumes = append $volumes (dict "name" "providers" "configMap" (dict "name" (printf "%s-providers" .Release.Name))) }}
  {{- $mounts = append $mounts (dict "name" "providers" "mountPath" "/etc/lanyard/providers" "readOnly" true) }}
{{- end }}

{{- range $flag, $setting := $declared.settings }}
  {{- /* The operator refuses an empty selector. */}}
  {{- if and (eq .passing "scope") (or .text (ne $flag "watch-selector")) }}
    {{- $args = append $args (printf "--%s=%s" $flag .text) }}
  {{- end }}
{{- end }}
{{- range $flag := $declared.flags }}
  {{- with get $declared.settings $flag }}
    {{- if and (or .text .default) (or (not .needs) (get $declared.settings .needs).text) }}
      {{- if eq .passing "variable" }}
        {{- $env = append $env (dict "name" .variable "value" .text) }}
      {{- else if eq .passing "file" }}
        {{- $key := .file }}
        {{- with .keyFlag }}{{ $key = (get $declared.settings .).text }}{{ end }}
        {{- $source := dict (eq .source "secret" | ternary "secretName" "name") .text "items" (list (dict "key" $key "path" .file)) }}
        {{- $volumes = append $volumes (dict "name" .volume .source $source) }}
        {{- $mounts = append $mounts (dict "name" .volume "mountPath" .folder "readOnly" true) }}
        {{- $args = append $args (printf "--%s=%s/%s" .pathFlag .folder .file) }}
      {{- else if ne .passing "argument" }}
      {{- else if eq .form "switch" }}
        {{- if eq .text "true" }}{{ $args = append $args (print "--" $flag) }}{{ end }}
      {{- else }}
        {{- range .items | default (list .text) }}{{ $args = append $args (printf "--%s=%s" $flag .) }}{{ end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* The values may mount /tmp themselves, to give it a size. */}}
{{- $tmp := $declared.requires.temporaryFolder }}
{{- range $mounts }}
  {{- if eq .mountPath "/tmp" }}{{ $tmp = false }}{{ end }}
{{- end }}
{{- if $tmp }}
  {{- $volumes = append $volumes (dict "name" "tmp" "emptyDir" dict) }}
  {{- $mounts = append $mounts (dict "name" "tmp" "mountPath" "/tmp") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lanyard.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "lanyard.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "lanyard.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if or $providers .Values.podAnnotations }}
      annotations:
        {{- with $providers }}
        # The file is read at the start, so a change must replace the pods.
        lanyard.dev/provider-file: {{ toJson . | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
    spec:
      {{- range $field, $value := pick .Values "initContainers" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      serviceAccountName: {{ .Release.Name | quote }}
      securityContext: {{ include "lanyard.podSecurity" . }}
      containers:
      - name: lanyard
        image: {{ include "lanyard.image" . | quote }}
        args:
        - run
        - --leader-elect
        - --admin-address=:8081
        - --name={{ .Release.Name }}
        - --namespace={{ .Release.Namespace }}
        - --modules={{ join "," $declared.modules }}
        - --rbac-scope={{ .Values.rbac.scope }}
        - --inventory-namespaces={{ include "lanyard.inventory" . }}
        - --delegate-accounts={{ include "lanyard.set" .Values.delegateAccounts }}
        - {{ printf "--token-audiences=%s" (join "," .Values.tokenAudiences) | quote }}
        {{- with .Values.hubId }}
        - --hub-id={{ . }}
        {{- end }}
        {{- range $args }}
        - {{ quote . }}
        {{- end }}
        {{- if $providers }}
        - --clusterprofile-provider-file=/etc/lanyard/providers/providers.json
        {{- end }}
        env:
        - name: WATCH_NAMESPACE
          value: {{ include "lanyard.set" .Values.watchNamespaces | quote }}
        {{- range concat $env (.Values.env | default list) }}
        - {{ toJson . }}
        {{- end }}
        {{- with $mounts }}
        volumeMounts:
        {{- range . }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
        ports:
        - {name: admin, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
          timeoutSeconds: 5
        {{- if .Values.resources }}
        resources: {{ include "lanyard.resources" . }}
        {{- end }}
        securityContext: {{ include "lanyard.containerSecurity" . }}
      {{- with $volumes }}
      volumes:
      {{- range . }}
      - {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
