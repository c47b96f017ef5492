{{/*
The rights that the values call for, as a JSON list of {group, resource, verb, cluster, live}.
files/kinds.json is generated from the daemon's own check of its rights.
*/}}
{{- define "gleaner.rights" -}}
{{- $v := .Values -}}
{{- $table := .Files.Get "files/kinds.json" | fromJson -}}
{{- range $v.customKinds -}}
{{- if not (and .name .apiVersion .kind .resource) }}{{ fail "Each of customKinds needs name, apiVersion, kind and resource." }}{{ end -}}
{{- $name := trim .name | lower -}}
{{- $group := splitList "/" .apiVersion | first | trim | lower -}}
{{- $resource := trim .resource | lower -}}
{{- $own := list -}}
{{- range list "list" "watch" "delete" }}{{ $own = append $own (dict "group" $group "resource" $resource "verb" . "live" (eq . "delete")) }}{{ end -}}
{{- $spellings := list $name (print $name "s") (print $resource "." $group) (print (trim .kind | lower) "." $group) -}}
{{- if eq $name (trim .kind | lower) }}{{ $spellings = append $spellings $resource }}{{ end -}}
{{- $_ := set $table $name (dict "spellings" $spellings "rights" $own) -}}
{{- end -}}

{{- $rights := list -}}
{{- $on := dict -}}
{{- range $typed := include "gleaner.items" $v.kinds | fromJsonArray -}}
{{- $found := false -}}
{{- range $name, $kind := $table -}}
{{- if has $typed $kind.spellings }}{{ $rights = concat $rights $kind.rights }}{{ $found = true }}{{ $_ := set $on $name true }}{{ end -}}
{{- end -}}
{{- if not $found -}}
{{- fail (printf "kinds: %q is not a kind. The kinds are %s." $typed (keys $table | sortAlpha | join ", ")) -}}
{{- end -}}
{{- end -}}

{{- /* What features need besides, each as VERB/GROUP/RESOURCE. */ -}}
{{- $more := list -}}
{{- if $v.adopt -}}
{{- if not $on.service }}{{ fail "adopt changes Services, so kinds must hold service." }}{{ end -}}
{{- $more = append $more "patch//services" -}}
{{- end -}}
{{- if ne ($v.missingServiceTTL | default "never" | trim | lower) "never" -}}
{{- if not $on.job }}{{ fail "missingServiceTTL deletes Jobs, so kinds must hold job." }}{{ end -}}
{{- $more = concat $more (list "get//services" "list//services" "watch//services") -}}
{{- end -}}
{{- if and $on.job (eq $v.convention "funnel") }}{{ $more = append $more "get/batch/jobs" }}{{ end -}}
{{- if ne ($v.events | default "none") "none" }}{{ $more = append $more "create//events" }}{{ end -}}
{{- range $more -}}
{{- $part := split "/" . -}}
{{- $rights = append $rights (dict "verb" $part._0 "group" $part._1 "resource" $part._2 "live" (has $part._0 (list "patch" "create"))) -}}
{{- end -}}
{{- if not (include "gleaner.rolesSuffice" .) -}}
{{- range list "list" "watch" -}}
{{- $rights = append $rights (dict "group" "" "resource" "namespaces" "verb" . "cluster" true) -}}
{{- end -}}
{{- end -}}

{{- $needed := list -}}
{{- range $rights -}}
{{- if not (and $v.dryRun .live) }}{{ $needed = append $needed . }}{{ end -}}
{{- end -}}
{{- toJson $needed -}}
{{- end -}}

{{- define "gleaner.rolesSuffice" -}}
{{- if and .Values.namespaces (not (trim (.Values.namespaceSelector | default ""))) }}true{{ end -}}
{{- end -}}

{{/* Turns a list of rights into a role's rules, one for each resource. */}}
{{- define "gleaner.rules" -}}
{{- $verbs := dict -}}
{{- range . -}}
{{- $key := printf "%s/%s" .group .resource -}}
{{- $_ := set $verbs $key (append (get $verbs $key | default list) .verb) -}}
{{- end -}}
{{- range $key, $list := $verbs }}
- apiGroups: [{{ splitList "/" $key | first | quote }}]
  resources: [{{ splitList "/" $key | last | quote }}]
  verbs: {{ $list | uniq | sortAlpha | toJson }}
{{- end -}}
{{- end -}}

{{/* A role and its binding. Without a namespace they are the cluster's. */}}
{{- define "gleaner.role" -}}
{{- $kind := ternary "Role" "ClusterRole" (not (empty .namespace)) -}}
{{- /* With the release's namespace in it, the name is unique in the cluster. */ -}}
{{- $name := printf "%s:%s%s" (include "gleaner.fullname" .root) .root.Release.Namespace (.suffix | default "") -}}
{{- range $binding := list false true }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ ternary "Binding" "" $binding }}
metadata:
  name: {{ quote $name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "gleaner.labels" (list $.root nil) | nindent 4 }}
{{- if $binding }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "gleaner.serviceAccount" $.root | quote }}
    namespace: {{ quote $.root.Release.Namespace }}
{{- else }}
rules: {{- $.rules | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end -}}
