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
{{- if lookup "v1" "Namespace" "" "kube-system" }}
  {{- $wanted := list (include "lanyard.bound" .) (include "lanyard.inventory" .) | join "," | splitList "," }}
  {{- range without $wanted "" .Release.Namespace }}
    {{- if not (lookup "v1" "Namespace" "" .) }}
      {{- $missing = append $missing . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- include "lanyard.set" $missing }}
{{- end }}

{{/* The chosen modules, as a set, with peering spelled out. */}}
{{- define "lanyard.modules" -}}
{{- $modules := without .Values.modules "peering" }}
{{- if has "peering" .Values.modules }}
  {{- $modules = concat $modules (list "peering-consumer" "peering-provider") }}
{{- end }}
{{- include "lanyard.set" $modules }}
{{- end }}

{{/*
Something, if this release may write an object that instances share: one that is absent, or its
own. Takes a list of the root and the object.
*/}}
{{- define "lanyard.mayWrite" -}}
{{- $release := (first .).Release }}
{{- $object := last . }}
{{- $found := lookup $object.apiVersion $object.kind "" $object.metadata.name }}
{{- $ours := and
  (eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $found) $release.Service)
  (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) $release.Name)
  (eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $found) $release.Namespace) }}
{{- if or (not $found) $ours }}true{{ end }}
{{- end }}

{{/*
The fields that one schema defines and another would drop, each followed by a space. Takes a list of
the wanted schema, the installed one, and their path. The twin of install/pruning.rs.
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

{{/* The length of packages.repositoryInterval, in seconds. */}}
{{- define "lanyard.repositorySeconds" -}}
{{- $text := .Values.packages.repositoryInterval }}
{{- mul (regexFind "[0-9]+" $text | atoi) (get (dict "s" 1 "m" 60 "h" 3600) (regexFind "[smh]" $text)) }}
{{- end }}

{{/*
What the chosen modules declare, with the placeholders filled in, as JSON:
{modules: [name], crds: [name], roles: {part: [rule]}, shared: [ClusterRole], policies: {name: spec}}
*/}}
{{- define "lanyard.declared" -}}
{{- $audiences := list }}
{{- range .Values.tokenAudiences }}
  {{- $audiences = append $audiences (squote .) }}
{{- end }}
{{- $delegates := include "lanyard.set" .Values.delegateAccounts }}
{{- $file := .Files.Get "generated/declarations.yaml" | fromYaml | toJson
  | replace "$namespace" .Release.Namespace
  | replace "$name" .Release.Name
  | replace "$sliceRole" .Values.peering.sliceRole
  | replace "'$tokenAudiences'" (join ", " $audiences)
  | replace "[\"$delegateAccounts\"]" (splitList "," $delegates | compact | toJson)
  | replace "[\"$boundNamespaces\"]" (include "lanyard.bound" . | splitList "," | compact | toJson)
  | fromJson }}
{{- $modules := list }}
{{- $crds := list }}
{{- $chosen := include "lanyard.modules" . | splitList "," }}
{{- $shared := list }}
{{- $roles := dict }}
{{- $policies := dict }}
{{- range $file.parts }}
  {{- if or (not .module) (has .module $chosen) }}
    {{- $modules = append $modules .module | compact }}
    {{- $crds = concat $crds .crds | uniq }}
    {{- $shared = concat $shared (.shared | default list) }}
    {{- $policies = merge $policies .policies }}
    {{- range $part, $rules := .roles }}
      {{- range $rule := $rules }}
        {{- if has "$injectableKinds" .resources }}
          {{- range include "lanyard.set" $.Values.injectableKinds | splitList "," | compact }}
            {{- $kind := splitn "." 2 . }}
            {{- $each := dict "apiGroups" (list ($kind._1 | default "")) "resources" (list $kind._0) "verbs" $rule.verbs }}
            {{- $_ := set $roles $part (append (get $roles $part | default list) $each | uniq) }}
          {{- end }}
        {{- /* To RBAC an empty list of names means every name. */}}
        {{- else if or .resourceNames (not (hasKey . "resourceNames")) }}
          {{- $_ := set $roles $part (append (get $roles $part | default list) . | uniq) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if .Values.hubId }}
  {{- $_ := unset $roles "hub-id" }}
{{- end }}
{{- dict "modules" $modules "crds" $crds "roles" $roles "shared" $shared "policies" $policies | toJson }}
{{- end }}

{{/*
The other instances, as JSON: {name: {namespace, watch: [name], watchesAll, inventory: [name], modules: [name]}}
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
        "modules" (get . "lanyard.dev/modules" | splitList "," | compact)
        "inventory" (get . "lanyard.dev/inventory-namespaces" | splitList "," | compact)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $found }}
{{- end }}
