{{- /*
Refusals of an upgrade that would lose something which is installed. Renders nothing. Where lookup
sees nothing, the operator itself refuses another hub ID.
*/}}
{{- $recorded := include "lanyard.recorded" . | fromJson }}

{{- $stored := dig "data" "id" "" (lookup "v1" "Secret" .Release.Namespace "lanyard-hub-id") | b64dec | trim }}
{{- $uid := dig "metadata" "uid" "" (lookup "v1" "Namespace" "" "kube-system") }}
{{- $wantedId := .Values.hubId | default $stored | default $uid }}
{{- $id := $stored | default (get $recorded "lanyard.dev/hub-id") | default (empty $recorded | ternary $wantedId $uid) }}
{{- if ne $id $wantedId }}
  {{- fail (printf "instance %s has the hub ID %s, and with %s it would own none of its Secrets, cluster accounts and packages; set hubId=%[2]s" .Release.Name $id $wantedId) }}
{{- end }}

{{- /* helm upgrade forgets every value that it is not given again. */}}
{{- if and .Release.IsUpgrade $recorded (not .Values.reset) }}
  {{- $pod := dig "spec" "template" "spec" dict (lookup "apps/v1" "Deployment" .Release.Namespace .Release.Name) }}
  {{- $running := dict }}
  {{- range $pod.containers }}
    {{- if eq .name "lanyard" }}
      {{- $_ := set $running "image" .image }}
      {{- range .args }}
        {{- $flag := splitn "=" 2 . }}
        {{- $_ := set $running $flag._0 $flag._1 }}
      {{- end }}
      {{- range .env }}
        {{- $_ := set $running .name (.value | default "") }}
        {{- $_ := set $running (print "secret of " .name) (dig "valueFrom" "secretKeyRef" "name" "" .) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range $pod.volumes }}
    {{- $_ := set $running (print "volume " .name) (dig "secret" "secretName" (dig "configMap" "name" "" .) .) }}
  {{- end }}
  {{- $declared := include "lanyard.declared" . | fromJson }}

  {{- /* Each is a value's name, what is installed, what is asked for now, and the default. */}}
  {{- $settings := list
    (list "watchNamespaces" (get $recorded "lanyard.dev/watch-namespaces") (include "lanyard.set" .Values.watchNamespaces) "")
    (list "modules" (get $recorded "lanyard.dev/modules") (join "," $declared.modules) "secrets,access")
    (list "inventoryNamespaces" (get $recorded "lanyard.dev/inventory-namespaces") (include "lanyard.inventory" .) .Release.Namespace)
    (list "delegateAccounts" (get $recorded "lanyard.dev/delegate-accounts") (include "lanyard.set" .Values.delegateAccounts) "lanyard-delegate")
    (list "tokenAudiences" (get $recorded "lanyard.dev/token-audiences") (join "," .Values.tokenAudiences) "vault")
    (list "image.repository" (get $running "image") (.Values.image.repository | default "") "") }}
  {{- range $flag, $setting := $declared.settings }}
    {{- if .guarded }}
      {{- $installed := get $running (print "--" $flag) | default .default }}
      {{- if eq .passing "scope" }}
        {{- $installed = get $recorded (print "lanyard.dev/" $flag) }}
      {{- else if eq .passing "variable" }}
        {{- $installed = get $running .variable | default .default }}
      {{- else if eq .passing "file" }}
        {{- /* With values for env, the variable may be the user's own. */}}
        {{- $inVariable := ternary (get $running (print "secret of " .variable)) "" (empty $.Values.env) }}
        {{- $installed = get $running (print "volume " .volume) | default $inVariable }}
      {{- end }}
      {{- $settings = append $settings (list .path $installed .text .default) }}
    {{- end }}
  {{- end }}
  {{- $dropped := list }}
  {{- range $settings }}
    {{- if and (eq (index . 2) (last .)) (ne (index . 1) (last .)) }}
      {{- $dropped = append $dropped (printf "%s (now %s)" (first .) (index . 1 | default "empty")) }}
    {{- end }}
  {{- end }}
  {{- with $dropped }}
    {{- fail (printf "this upgrade would return %s to the default; pass your values again or --reset-then-reuse-values, or if you mean it, --set reset=true" (join ", " .)) }}
  {{- end }}
{{- end }}
