{{- /* The twin of crates/lanyard/src/install/deployment.rs. A test compares the two. */}}
{{- if .Values.image.repository }}
{{- $op := .Values.onePassword }}
{{- $peering := .Values.peering }}
{{- $modules := (include "lanyard.declared" . | fromJson).modules }}
{{- $peers := or (has "peering-consumer" $modules) (has "peering-provider" $modules) }}
{{- $peeringCa := and $peers $peering.advertiseCaConfigMap }}
{{- $packages := has "packages" $modules }}
{{- $providers := .Values.providerFile }}
{{- /* Clones go in /tmp, which the values may mount themselves, to give it a size. */}}
{{- $tmp := $packages }}
{{- range .Values.volumeMounts }}
  {{- if eq .mountPath "/tmp" }}{{ $tmp = false }}{{ end }}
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
        - --modules={{ join "," $modules }}
        - --rbac-scope={{ .Values.rbac.scope }}
        - --inventory-namespaces={{ include "lanyard.inventory" . }}
        - --delegate-accounts={{ include "lanyard.set" .Values.delegateAccounts }}
        - {{ printf "--token-audiences=%s" (join "," .Values.tokenAudiences) | quote }}
        - --injectable-kinds={{ include "lanyard.set" .Values.injectableKinds }}
        - --log-level={{ .Values.logLevel }}
        - --removal-delay={{ .Values.removalDelay | default "1h" }}
        {{- with .Values.hubId }}
        - --hub-id={{ . }}
        {{- end }}
        {{- with .Values.allowedHosts }}
        - --allowed-hosts={{ join "," . }}
        {{- end }}
        {{- if $op.token.name }}
        - --connect-token-file=/etc/lanyard/connect-token/token
        {{- end }}
        {{- with $op.defaultTokenNamespaces }}
        - --default-token-namespaces={{ join "," . }}
        {{- end }}
        {{- if $op.caSecret }}
        - --connect-ca-file=/etc/lanyard/connect-ca/tls.crt
        {{- end }}
        {{- if $op.enableAnnotations }}
        - --enable-annotations
        {{- end }}
        {{- if $op.allowEmptyValues }}
        - --allow-empty-values
        {{- end }}
        {{- if has "peering-provider" $modules }}
        - {{ printf "--slice-role=%s" $peering.sliceRole | quote }}
        {{- end }}
        {{- if $peers }}
        - --key-type={{ $peering.keyType }}
        - --slice-defaults={{ join "," $peering.sliceDefaults }}
        - --certificate-lifetime={{ $peering.certificateLifetime }}
        {{- with $peering.clusterId }}
        - --cluster-id={{ . }}
        {{- end }}
        {{- with $peering.advertiseAddress }}
        - {{ printf "--advertise-address=https://%s" (trimPrefix "https://" .) | quote }}
        {{- end }}
        {{- with $peering.tenantCeiling }}
        - --tenant-ceiling={{ join "," . }}
        {{- end }}
        {{- if $peering.advertisePublicCa }}
        - --advertise-public-ca
        {{- end }}
        {{- if $peeringCa }}
        - --advertise-ca-file=/etc/lanyard/advertise-ca/ca.crt
        {{- end }}
        {{- end }}
        {{- if $packages }}
        - --repository-interval={{ include "lanyard.seconds" .Values.packages.repositoryInterval }}s
        {{- range .Values.packages.functions }}
        - {{ printf "--function=%s" . | quote }}
        {{- end }}
        {{- end }}
        {{- if $providers }}
        - --clusterprofile-provider-file=/etc/lanyard/providers/providers.json
        {{- end }}
        env:
        - name: WATCH_NAMESPACE
          value: {{ include "lanyard.set" .Values.watchNamespaces | quote }}
        - name: POLLING_INTERVAL
          value: {{ int64 $op.pollingInterval | quote }}
        - name: AUTO_RESTART
          value: {{ quote .Values.autoRestart }}
        {{- if $op.token.name }}
        - name: OP_CONNECT_HOST
          value: {{ $op.connectHost | default "http://onepassword-connect:8080" | quote }}
        {{- end }}
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
        {{- if or $op.token.name $peeringCa $packages $providers .Values.volumeMounts }}
        volumeMounts:
        {{- range .Values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
        {{- if $providers }}
        - {name: providers, mountPath: /etc/lanyard/providers, readOnly: true}
        {{- end }}
        {{- if $op.token.name }}
        - {name: connect-token, mountPath: /etc/lanyard/connect-token, readOnly: true}
        {{- end }}
        {{- if $op.caSecret }}
        - {name: connect-ca, mountPath: /etc/lanyard/connect-ca, readOnly: true}
        {{- end }}
        {{- if $peeringCa }}
        - {name: advertise-ca, mountPath: /etc/lanyard/advertise-ca, readOnly: true}
        {{- end }}
        {{- if $tmp }}
        - {name: tmp, mountPath: /tmp}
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
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        securityContext: {{ include "lanyard.containerSecurity" . }}
      {{- if or $op.token.name $peeringCa $packages $providers .Values.volumes }}
      volumes:
      {{- range .Values.volumes }}
      - {{ toJson . }}
      {{- end }}
      {{- if $providers }}
      - name: providers
        configMap:
          name: {{ printf "%s-providers" .Release.Name | quote }}
      {{- end }}
      {{- with $op.token.name }}
      - name: connect-token
        secret:
          secretName: {{ quote . }}
          items: [{key: {{ quote $op.token.key }}, path: token}]
      {{- end }}
      {{- with $op.caSecret }}
      - name: connect-ca
        secret:
          secretName: {{ quote . }}
          items: [{key: tls.crt, path: tls.crt}]
      {{- end }}
      {{- with $peeringCa }}
      - name: advertise-ca
        configMap:
          name: {{ quote . }}
          items: [{key: ca.crt, path: ca.crt}]
      {{- end }}
      {{- if $tmp }}
      - {name: tmp, emptyDir: {}}
      {{- end }}
      {{- end }}
{{- end }}
