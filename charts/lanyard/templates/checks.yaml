{{- /* Refusals that values.schema.json cannot express, or could not explain. Renders nothing. */}}

{{- with .Values.watchSelector }}
  {{- $_ := include "lanyard.terms" . }}
  {{- if $.Values.watchNamespaces }}
    {{- fail "watchSelector and watchNamespaces both choose the namespaces; set one" }}
  {{- end }}
  {{- if eq $.Values.rbac.scope "namespaces" }}
    {{- fail "watchSelector needs permissions in namespaces that are labelled later, which RoleBindings cannot give; set rbac.scope=cluster, or watchNamespaces in its place" }}
  {{- end }}
{{- end }}

{{- if and (eq .Values.rbac.scope "namespaces") (not .Values.watchNamespaces) }}
  {{- fail "rbac.scope=namespaces needs watchNamespaces; list the namespaces, or use rbac.scope=cluster to watch them all" }}
{{- end }}

{{- $declared := include "lanyard.declared" . | fromJson }}
{{- $chosen := $declared.modules }}
{{- if and $declared.requires.clusterWideBinding (include "lanyard.bound" .) }}
  {{- fail (printf "modules: %s needs permissions across the cluster, which RoleBindings cannot give; add rbac.scope=cluster to the watch list, or leave that module out" $declared.requires.clusterWideBinding) }}
{{- end }}

{{- range .Values.platformNamespaces }}
  {{- if and (has "secrets" $chosen) $.Values.watchNamespaces (not (has . $.Values.watchNamespaces)) }}
    {{- fail (printf "platformNamespaces: %s is not watched; add it to watchNamespaces, or leave it out" .) }}
  {{- end }}
{{- end }}

{{- if and (has "peering-provider" $chosen) .Values.image.repository (not .Values.peering.advertiseAddress) }}
  {{- fail "peering.advertiseAddress is not set, and a pod's own address for the API server is of no use to a peer; set it to the one that peers reach" }}
{{- end }}

{{- if and .Values.peering.advertiseCaConfigMap .Values.peering.advertisePublicCa }}
  {{- fail "peering.advertiseCaConfigMap and peering.advertisePublicCa contradict each other; set one" }}
{{- end }}

{{- if gt (include "lanyard.seconds" .Values.packages.repositoryInterval | atoi) 86400 }}
  {{- fail "packages.repositoryInterval is too long; use a duration from 1s to 24h" }}
{{- end }}

{{- if gt (include "lanyard.seconds" (.Values.removalDelay | default "1h") | atoi) 2592000 }}
  {{- fail "removalDelay is too long; use a duration from 0s to 720h" }}
{{- end }}

{{- $budget := get $declared.settings "total-memory-budget" }}
{{- $limit := ((include "lanyard.resources" . | fromJson).limits).memory | toString }}
{{- if and (has "secrets" $chosen) (gt (atoi $budget.text) (atoi $budget.default)) (regexMatch "^[0-9]+[MG]i$" $limit) }}
  {{- $least := add (atoi $budget.text) (div (atoi $budget.text) 4) 64 }}
  {{- if lt (mul (regexFind "[0-9]+" $limit | atoi) (ternary 1024 1 (hasSuffix "Gi" $limit))) $least }}
    {{- fail (printf "a memory limit of %s is too low for budgets.totalMemory, so the pod would be ended before an object is refused; set resources.limits.memory to %dMi or more" $limit $least) }}
  {{- end }}
{{- end }}

{{- if contains "." .Release.Name }}
  {{- fail "the release's name is the instance's, which may not have a dot; choose another" }}
{{- end }}

{{- if has .Release.Name (.Values.delegateAccounts | default list) }}
  {{- fail (printf "delegateAccounts: %s is the operator's own account; remove it" .Release.Name) }}
{{- end }}

{{- range .Values.tokenAudiences }}
  {{- if or (contains "kubernetes.default" .) (hasPrefix "lanyard:" .) }}
    {{- fail (printf "tokenAudiences: %s is an API server's; use the store's own, such as vault" .) }}
  {{- end }}
{{- end }}

{{- range keys ((.Values.serviceAccount).annotations | default dict) (.Values.podLabels | default dict) (.Values.podAnnotations | default dict) }}
  {{- if or (hasPrefix "lanyard.dev/" .) (eq . "app.kubernetes.io/name") }}
    {{- fail (printf "%s is the chart's own label or annotation; remove it from the values" .) }}
  {{- end }}
{{- end }}

{{- if and (.Values.monitoring).alerts (not .Values.monitoring.expiryHours) }}
  {{- fail "monitoring.expiryHours is empty, so no alert would come before a credential's end; set it" }}
{{- end }}

{{- if contains "@" (.Values.image.repository | default "") }}
  {{- fail "image.repository has a digest; put that in image.tag, as sha256:..." }}
{{- end }}

{{- if has "secrets" (.Values.injectableKinds | default list) }}
  {{- fail "injectableKinds: Secrets are never injected; remove secrets" }}
{{- end }}

{{- range $declared.settings }}
  {{- $needed := get $declared.settings (.needs | default "") }}
  {{- if and $needed (not $needed.text) (ne .passing "none") .given }}
    {{- fail (printf "%s has no effect without %s; set both" .path $needed.path) }}
  {{- end }}
{{- end }}

{{- $served := .Values.onePassword.defaultTokenNamespaces | default list }}
{{- if and .Values.onePassword.token.name (has "secrets" $chosen) (not $served) (not .Values.watchNamespaces) }}
  {{- fail "with no watchNamespaces, the default Connect token would give its vaults to every namespace; list the namespaces that it serves in onePassword.defaultTokenNamespaces, or set that to [\"*\"] for all" }}
{{- end }}
{{- if and (has "*" $served) (without $served "*") }}
  {{- fail "onePassword.defaultTokenNamespaces: * stands for all namespaces, so it must be alone" }}
{{- end }}

{{- $groups := list }}
{{- range (.Files.Get "generated/declarations.yaml" | fromYaml).parts }}
  {{- range .crds }}
    {{- $groups = append $groups (splitn "." 2 .)._1 | uniq }}
  {{- end }}
{{- end }}
{{- range .Values.modules }}
  {{- if not (has . $declared.known) }}
    {{- fail (printf "modules: there is no %s; this version has %s" . (join ", " $declared.known)) }}
  {{- end }}
{{- end }}
{{- range $group, $_ := .Values.crds }}
  {{- if not (has $group $groups) }}
    {{- fail (printf "crds: there is no group %s; Lanyard has CRDs in %s" $group (join ", " $groups)) }}
  {{- end }}
{{- end }}

{{- /* Two instances in one namespace could read each other's cluster credentials. */}}
{{- range (lookup "v1" "ServiceAccount" .Release.Namespace "").items }}
  {{- $instance := dig "metadata" "labels" "lanyard.dev/install" $.Release.Name . }}
  {{- if ne $instance $.Release.Name }}
    {{- fail (printf "namespace %s belongs to instance %s; give each release a namespace of its own" $.Release.Namespace $instance) }}
  {{- end }}
{{- end }}

{{- /* So could one that lists the other's namespace. */}}
{{- $listed := concat (.Values.watchNamespaces | default list) (include "lanyard.inventory" . | splitList ",") }}
{{- range $name, $other := include "lanyard.neighbours" . | fromJson }}
  {{- if has $other.namespace $listed }}
    {{- fail (printf "namespace %s holds the cluster credentials of instance %s; leave it out of watchNamespaces and inventoryNamespaces" $other.namespace $name) }}
  {{- end }}
  {{- if has $.Release.Namespace (concat $other.watch $other.inventory) }}
    {{- fail (printf "instance %s reads namespace %s, and so could read the cluster credentials kept there; choose another namespace" $name $.Release.Namespace) }}
  {{- end }}
{{- end }}

{{- range include "lanyard.overlaps" . | fromJson }}
  {{- if .grows }}{{ fail .message }}{{ end }}
{{- end }}
