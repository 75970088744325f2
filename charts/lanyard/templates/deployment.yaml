{{- /* The twin of crates/lanyard/src/install/deployment.rs. A test compares the two. */}}
{{- if .Values.image.repository }}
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
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: lanyard
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        args:
        - run
        - --leader-elect
        - --admin-address=:8081
        - --name={{ .Release.Name }}
        - --namespace={{ .Release.Namespace }}
        - --modules={{ (include "lanyard.declared" . | fromJson).modules | join "," }}
        - --rbac-scope={{ .Values.rbac.scope }}
        - --inventory-namespaces={{ include "lanyard.inventory" . }}
        - --delegate-accounts={{ include "lanyard.set" .Values.delegateAccounts }}
        - {{ printf "--token-audiences=%s" (join "," .Values.tokenAudiences) | quote }}
        - --injectable-kinds={{ include "lanyard.set" .Values.injectableKinds }}
        - --log-level={{ .Values.logLevel }}
        {{- with .Values.hubId }}
        - --hub-id={{ . }}
        {{- end }}
        {{- with .Values.allowedHosts }}
        - --allowed-hosts={{ join "," . }}
        {{- end }}
        env:
        - name: WATCH_NAMESPACE
          value: {{ include "lanyard.set" .Values.watchNamespaces | quote }}
        ports:
        - {name: admin, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
          timeoutSeconds: 5
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
{{- end }}
