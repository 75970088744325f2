{{/* The twin of crates/runtime/src/scope/selector.rs. */}}

{{/*
The terms of a label selector, as JSON: {terms: [{key, values: [value], negated}]}
A term with no values is about the key alone. Takes the text, and fails if it is not valid.
*/}}
{{- define "lanyard.terms" -}}
{{- $word := "[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?" }}
{{- $part := "[a-z0-9]([-a-z0-9]*[a-z0-9])?" }}
{{- $key := printf `(%s(\.%[1]s)*/)?%s` $part $word }}
{{- $value := printf " *(%s)? *" $word }}
{{- $term := printf ` *(! *%s|%[1]s|%[1]s *(=|==|!=)%[2]s|%[1]s +(in|notin) *\(%[2]s(,%[2]s)*\)) *` $key $value }}
{{- if and . (or (not (regexMatch (printf "^%s(,%[1]s)*$" $term) .)) (regexMatch `\( *\)` .)) }}
  {{- fail (printf "watchSelector: %q is not valid; write terms such as key=value, key!=value, key, !key or key in (a,b), with commas between them" .) }}
{{- end }}
{{- $terms := list }}
{{- range regexFindAll `[^,(]+(\([^)]*\))?` . -1 }}
  {{- $text := trim . }}
  {{- if $text }}
    {{- $values := list }}
    {{- if regexMatch "[=(]" $text }}
      {{- $values = regexFind "[^=(]*$" $text | trimSuffix ")" | nospace | splitList "," }}
    {{- end }}
    {{- $terms = append $terms (dict "key" (regexFind $key $text) "values" $values "negated" (regexMatch `!| notin *\(` $text)) }}
  {{- end }}
{{- end }}
{{- dict "terms" $terms | toJson }}
{{- end }}

{{/*
Something, if a selector allows a namespace as it is labelled now. An empty one allows all. Takes a
list of the selector and the namespace's name.
*/}}
{{- define "lanyard.selects" -}}
{{- $matches := true }}
{{- if first . }}
  {{- $found := lookup "v1" "Namespace" "" (last .) }}
  {{- $labels := dig "metadata" "labels" dict $found }}
  {{- $matches = not (empty $found) }}
  {{- range (include "lanyard.terms" (first .) | fromJson).terms }}
    {{- $isThere := and (hasKey $labels .key) (or (empty .values) (has (get $labels .key) .values)) }}
    {{- if eq $isThere .negated }}{{ $matches = false }}{{ end }}
  {{- end }}
{{- end }}
{{- if $matches }}true{{ end }}
{{- end }}

{{/* Something, if no labels can match both selectors. Takes a list of the two. */}}
{{- define "lanyard.excludes" -}}
{{- range list . (reverse .) }}
  {{- $others := (include "lanyard.terms" (last .) | fromJson).terms }}
  {{- range $term := (include "lanyard.terms" (first .) | fromJson).terms }}
    {{- range $other := $others }}
      {{- if and (eq $term.key $other.key) (not $term.negated) }}
        {{- $shared := list }}
        {{- range $term.values }}{{ if has . $other.values }}{{ $shared = append $shared . }}{{ end }}{{ end }}
        {{- if not $other.values }}
          {{- if $other.negated }}true{{ end }}
        {{- else if $term.values }}
          {{- if eq (len $shared) (ternary (len $term.values) 0 $other.negated) }}true{{ end }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
