{{/* The labels that select the operator's pods. */}}
{{- define "lanyard.selector" -}}
app.kubernetes.io/name: lanyard
lanyard.dev/install: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels of every object that instances do not share. */}}
{{- define "lanyard.labels" -}}
{{ include "lanyard.selector" . }}
lanyard.dev/install-namespace: {{ .Release.Namespace | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A list as the command line spells a set: sorted, without repeats, with commas. */}}
{{- define "lanyard.set" -}}
{{ default list . | uniq | sortAlpha | join "," }}
{{- end }}

{{/* Something, if lookup reaches a cluster. It does not under helm template or Argo CD. */}}
{{- define "lanyard.live" -}}
{{ if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}

{{/* The operator's image. */}}
{{- define "lanyard.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- print .Values.image.repository (hasPrefix "sha256:" $tag | ternary "@" ":") $tag }}
{{- end }}

{{/* The security settings of a pod, and of its container. */}}
{{- define "lanyard.podSecurity" -}}
{runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
{{- end }}
{{- define "lanyard.containerSecurity" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{/* The annotations in which the installed ServiceAccount records its scope, as JSON. */}}
{{- define "lanyard.recorded" -}}
{{- $annotations := dig "metadata" "annotations" dict (lookup "v1" "ServiceAccount" .Release.Namespace .Release.Name) }}
{{- ternary $annotations dict (hasKey $annotations "lanyard.dev/modules") | toJson }}
{{- end }}

{{/* The inventory namespaces, as a set. */}}
{{- define "lanyard.inventory" -}}
{{ include "lanyard.set" (.Values.inventoryNamespaces | default (list .Release.Namespace)) }}
{{- end }}

{{/* The watched namespaces that get a RoleBinding, as a set. Empty means a ClusterRoleBinding. */}}
{{- define "lanyard.bound" -}}
{{ if ne .Values.rbac.scope "cluster" }}{{ include "lanyard.set" .Values.watchNamespaces }}{{ end }}
{{- end }}

{{/* The namespaces to bind that do not exist yet, as a set. Without a cluster there are none. */}}
{{- define "lanyard.missing" -}}
{{- $missing := list }}
{{- if include "lanyard.live" . }}
  {{- $wanted := list (include "lanyard.bound" .) (include "lanyard.inventory" .) | join "," | splitList "," }}
  {{- range without $wanted "" .Release.Namespace }}
    {{- if not (lookup "v1" "Namespace" "" .) }}
      {{- $missing = append $missing . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- include "lanyard.set" $missing }}
{{- end }}

{{/*
The text of one setting of generated/declarations.yaml, as the command line spells it. Takes a list
of the root and the setting.
*/}}
{{- define "lanyard.value" -}}
{{- $setting := last . }}
{{- $value := (first .).Values }}
{{- range splitList "." $setting.path }}{{ $value = get ($value | default dict) . }}{{ end }}
{{- if and (eq $setting.passing "scope") (eq $setting.form "list") }}
  {{- include "lanyard.set" $value }}
{{- else if or (kindIs "slice" $value) (eq $setting.form "list") }}
  {{- join "," ($value | default list) }}
{{- else if kindIs "float64" $value }}
  {{- int64 $value }}
{{- else if kindIs "bool" $value }}
  {{- $value }}
{{- else }}
  {{- $value | default $setting.default }}
{{- end }}
{{- end }}

{{/*
Something, if this release may write an object that outlives it: one that is absent, or its own.
Takes a list of the root and the object.
*/}}
{{- define "lanyard.mayWrite" -}}
{{- $release := (first .).Release }}
{{- $object := last . }}
{{- $found := lookup $object.apiVersion $object.kind ($object.metadata.namespace | default "") $object.metadata.name }}
{{- $ours := and
  (eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $found) $release.Service)
  (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) $release.Name)
  (eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $found) $release.Namespace) }}
{{- if or (not $found) $ours }}true{{ end }}
{{- end }}

{{/*
Something, if the CRDs of an API group are wanted. Another project's are wanted by default only
where Helm can see that they overwrite nothing. Takes a list of the root and the group.
*/}}
{{- define "lanyard.wantsGroup" -}}
{{- $default := or (eq (last .) "lanyard.dev") (include "lanyard.live" (first .)) }}
{{- if dig (last .) $default ((first .).Values.crds | default dict) }}true{{ end }}
{{- end }}

{{/*
Something, if another project has taken charge of its CRD. Helm's own marks survive when that
project applies its definition over this release's, so they are not enough. Takes the CRD.
*/}}
{{- define "lanyard.takenOver" -}}
{{- $found := lookup .apiVersion .kind "" .metadata.name }}
{{- $writers := list }}
{{- range dig "metadata" "managedFields" list $found }}
  {{- if hasKey (.fieldsV1 | default dict) "f:spec" }}{{ $writers = append $writers .manager | uniq }}{{ end }}
{{- end }}
{{- $released := dig "metadata" "annotations" "gateway.networking.k8s.io/bundle-version" "" $found }}
{{- $guarded := and (eq .spec.group "gateway.networking.k8s.io")
  (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicyBinding" "" "safe-upgrades.gateway.networking.k8s.io") }}
{{- if and (ne .spec.group "lanyard.dev") (or $released $guarded (gt (len $writers) 1)) }}true{{ end }}
{{- end }}

{{/*
The fields that one schema defines and another would drop, each followed by a space. Takes a list of
the wanted schema, the installed one, and their path. The twin of crates/install/src/pruning.rs.
*/}}
{{- define "lanyard.missingFields" -}}
{{- $wanted := index . 0 }}
{{- $installed := index . 1 }}
{{- $path := index . 2 }}
{{- if and (hasKey $wanted "items") (hasKey $installed "items") }}
  {{- include "lanyard.missingFields" (list $wanted.items $installed.items (print $path "[]")) }}
{{- end }}
{{- $fields := $wanted.properties | default dict }}
{{- if kindIs "map" $wanted.additionalProperties }}
  {{- $fields = dict "*" $wanted.additionalProperties }}
{{- end }}
{{- range $name, $field := $fields }}
  {{- $found := dig "properties" $name $installed.additionalProperties $installed }}
  {{- $below := print $path "." $name | trimPrefix "." }}
  {{- if kindIs "map" $found }}
    {{- include "lanyard.missingFields" (list $field $found $below) }}
  {{- else if not (get $installed "x-kubernetes-preserve-unknown-fields") }}
    {{- print $below " " }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A duration in s, m or h, as seconds. */}}
{{- define "lanyard.seconds" -}}
{{- mul (regexFind "[0-9]+" . | atoi) (get (dict "s" 1 "m" 60 "h" 3600) (regexFind "[smh]" .)) }}
{{- end }}

{{/*
What the chosen modules declare, with the placeholders filled in, as JSON:
{modules: [name], requires: {requirement: module}, crds: [name], wholeCrds: {name: module},
roles: {part: [rule]}, shared: [ClusterRole], policies: {name: spec}, flags: [flag], memoryLimit}
For all modules, it also has {known: [name], writes: {module: what}, settings: {flag: setting}}.
Each setting has its value as text, the same without its default as given, and a repeated one as items.
*/}}
{{- define "lanyard.declared" -}}
{{- $audiences := list }}
{{- range .Values.tokenAudiences }}
  {{- $audiences = append $audiences (squote .) }}
{{- end }}
{{- $delegates := include "lanyard.set" .Values.delegateAccounts }}
{{- $file := .Files.Get "generated/declarations.yaml" | fromYaml }}
{{- $settings := $file.settings }}
{{- $parts := toJson (dict "parts" $file.parts)
  | replace "$namespace" .Release.Namespace
  | replace "$name" .Release.Name
  | replace "'$tokenAudiences'" (join ", " $audiences)
  | replace "[\"$delegateAccounts\"]" (splitList "," $delegates | compact | toJson)
  | replace "[\"$boundNamespaces\"]" (include "lanyard.bound" . | splitList "," | compact | toJson) }}
{{- range $flag, $setting := $settings }}
  {{- $text := include "lanyard.value" (list $ $setting) }}
  {{- $_ := set $setting "text" $text }}
  {{- $_ := set $setting "given" (include "lanyard.value" (list $ (set (deepCopy $setting) "default" ""))) }}
  {{- $parts = replace (printf "\"resourceNames\":[\"$flag:%s\"]" $flag) (printf "\"resourceNames\":%s" (splitList "," $text | compact | toJson)) $parts }}
  {{- if eq $setting.form "repeated" }}
    {{- $items := $.Values }}
    {{- range splitList "." $setting.path }}{{ $items = get ($items | default dict) . }}{{ end }}
    {{- $_ := set $setting "items" ($items | default list) }}
  {{- end }}
{{- end }}
{{- $modules := list }}
{{- $known := list }}
{{- $writes := dict }}
{{- $requires := dict }}
{{- $flags := list }}
{{- $crds := list }}
{{- $wholeCrds := dict }}
{{- $shared := list }}
{{- $roles := dict }}
{{- $policies := dict }}
{{- $gibibytes := 1 }}
{{- range $part := (fromJson $parts).parts }}
  {{- $known = concat $known (list .module .alias) | compact | uniq }}
  {{- if .writes }}{{ $_ := set $writes .module .writes }}{{ end }}
  {{- if or (not .module) (has .module $.Values.modules) (and .alias (has .alias $.Values.modules)) }}
    {{- $modules = append $modules .module | compact }}
    {{- $gibibytes = max $gibibytes .memoryLimitGibibytes }}
    {{- range .requires }}{{ $_ := set $requires . $part.module }}{{ end }}
    {{- range .wholeCrds }}{{ $_ := set $wholeCrds . $part.module }}{{ end }}
    {{- $flags = concat $flags .settings | uniq }}
    {{- $crds = concat $crds .crds | uniq }}
    {{- $shared = concat $shared (.shared | default list) }}
    {{- $policies = merge $policies .policies }}
    {{- range $role, $rules := .roles }}
      {{- range $rule := $rules }}
        {{- if hasPrefix "$flag:" (first .resources) }}
          {{- range (get $settings (first .resources | trimPrefix "$flag:")).text | splitList "," | compact }}
            {{- $kind := splitn "." 2 . }}
            {{- $each := dict "apiGroups" (list ($kind._1 | default "")) "resources" (list $kind._0) "verbs" $rule.verbs }}
            {{- $_ := set $roles $role (append (get $roles $role | default list) $each | uniq) }}
          {{- end }}
        {{- else if .ifSet }}
          {{- if (get $settings .ifSet).text }}
            {{- $_ := set $roles $role (append (get $roles $role | default list) (omit . "ifSet") | uniq) }}
          {{- end }}
        {{- /* To RBAC an empty list of names means every name. */}}
        {{- else if or .resourceNames (not (hasKey . "resourceNames")) }}
          {{- $_ := set $roles $role (append (get $roles $role | default list) . | uniq) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if .Values.hubId }}
  {{- $_ := unset $roles "hub-id" }}
{{- end }}
{{- dict "modules" $modules "crds" $crds "roles" $roles "shared" $shared "policies" $policies "flags" $flags
  "memoryLimit" (printf "%dGi" $gibibytes)
  "requires" $requires "wholeCrds" $wholeCrds "known" $known "writes" $writes "settings" $settings | toJson }}
{{- end }}

{{/*
The other instances, as JSON: {name: {namespace, watch: [name], watchesAll, selector, inventory: [name], modules: [name]}}
They are found by their ClusterRoles, since a tenant can put any label on a ServiceAccount.
*/}}
{{- define "lanyard.neighbours" -}}
{{- $found := dict }}
{{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "").items }}
  {{- $name := dig "metadata" "labels" "lanyard.dev/install" $.Release.Name . }}
  {{- $namespace := dig "metadata" "labels" "lanyard.dev/install-namespace" $.Release.Namespace . }}
  {{- if and (ne $name $.Release.Name) (ne $namespace $.Release.Namespace) (not (hasKey $found $name)) }}
    {{- with dig "metadata" "annotations" dict (lookup "v1" "ServiceAccount" $namespace $name) }}
      {{- $watch := get . "lanyard.dev/watch-namespaces" }}
      {{- $_ := set $found $name (dict
        "namespace" $namespace
        "watch" (splitList "," $watch | compact)
        "watchesAll" (and (hasKey . "lanyard.dev/watch-namespaces") (not $watch))
        "selector" (get . "lanyard.dev/watch-selector")
        "modules" (get . "lanyard.dev/modules" | splitList "," | compact)
        "inventory" (get . "lanyard.dev/inventory-namespaces" | splitList "," | compact)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/*
The instances that run one of this release's modules in one of its namespaces, as JSON:
{name: {message, grows}}. The twin of crates/install/src/neighbours.rs.
*/}}
{{- define "lanyard.overlaps" -}}
{{- $found := dict }}
{{- $declared := include "lanyard.declared" . | fromJson }}
{{- $recorded := include "lanyard.recorded" . | fromJson }}
{{- $watchedBefore := get $recorded "lanyard.dev/watch-namespaces" | splitList "," | compact }}
{{- $selector := .Values.watchSelector | default "" }}
{{- $selectorBefore := get $recorded "lanyard.dev/watch-selector" }}
{{- $replaced := ternary "" $selectorBefore (eq $selector $selectorBefore) }}
{{- range $name, $other := include "lanyard.neighbours" . | fromJson }}
  {{- $selectors := list $other.selector $selector }}
  {{- $everywhere := and $other.watchesAll (not $.Values.watchNamespaces) (not (include "lanyard.excludes" $selectors)) }}
  {{- $selectors = compact $selectors | join "," }}
  {{- $grows := and $everywhere (or $watchedBefore $replaced) }}
  {{- $shared := list }}
  {{- range $.Values.watchNamespaces | default $other.watch }}
    {{- if and (or $other.watchesAll (has . $other.watch)) (include "lanyard.selects" (list $selectors .)) }}
      {{- $shared = append $shared . }}
      {{- if and $watchedBefore (not (has . $watchedBefore)) }}{{ $grows = true }}{{ end }}
      {{- if not (include "lanyard.selects" (list $replaced .)) }}{{ $grows = true }}{{ end }}
    {{- end }}
  {{- end }}
  {{- $written := "" }}
  {{- range $declared.modules }}
    {{- $writes := get $declared.writes . }}
    {{- if and $writes (has . $other.modules) }}
      {{- if gt (len $writes) (len $written) }}{{ $written = $writes }}{{ end }}
      {{- if not (has . (get $recorded "lanyard.dev/modules" | splitList ",")) }}{{ $grows = true }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if and $written (or $shared $everywhere) }}
    {{- $where := include "lanyard.set" $shared | default "every namespace" }}
    {{- $fix := "give them separate watchNamespaces" }}
    {{- if and $selectors $everywhere }}
      {{- $where = print "any namespace that matches " $selectors }}
      {{- $fix = "give each a watchSelector that excludes the other's, such as shard=a and shard=b" }}
    {{- else if $selectors }}
      {{- $fix = "take that off the watch list, or change its labels" }}
    {{- end }}
    {{- $_ := set $found $name (dict "grows" $grows "message" (printf
      "instance %s also watches %s, and two instances overwrite each other's %s there; %s"
      $name $where $written $fix)) }}
  {{- end }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/* A container's resources as JSON, with a memory limit in place of "auto". */}}
{{- define "lanyard.resources" -}}
{{- $resources := .Values.resources | default dict | deepCopy }}
{{- if eq (toString ($resources.limits).memory) "auto" }}
  {{- $_ := set $resources.limits "memory" (include "lanyard.declared" . | fromJson).memoryLimit }}
{{- end }}
{{- toJson $resources }}
{{- end }}
