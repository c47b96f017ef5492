{{/*
The permissions that the values call for, as a JSON list of {group, resource, verb, cluster}.
What each kind needs comes from files/kinds.json, which is generated from the daemon's own table of kinds.
*/}}
{{- define "gleaner.permissions" -}}
{{- $v := .Values -}}
{{- $builtin := .Files.Get "files/kinds.json" | fromJson -}}
{{- $custom := dict -}}
{{- range $v.customKinds -}}
{{- if not (and .name .apiVersion .kind .resource) }}{{ fail "Each of customKinds needs name, apiVersion, kind and resource." }}{{ end -}}
{{- $name := trim .name | lower -}}
{{- $group := splitList "/" .apiVersion | initial | join "" | trim | lower -}}
{{- $resource := trim .resource | lower -}}
{{- $own := list -}}
{{- $isCompanion := eq (toString .companion | trim | lower) "true" -}}
{{- $template := ternary $builtin.CUSTOM_COMPANION $builtin.CUSTOM $isCompanion -}}
{{- if eq (toString .expiryOnly | trim | lower) "true" }}{{ $template = $builtin.CUSTOM_EXPIRY_ONLY }}{{ end -}}
{{- range $template.permissions }}{{ $own = append $own (ternary . (merge (dict "group" $group "resource" $resource) .) (ne .resource "")) }}{{ end -}}
{{- $asParent := list -}}
{{- range $template.asParent }}{{ $asParent = append $asParent (merge (dict "group" $group "resource" $resource) .) }}{{ end -}}
{{- $asGuard := list -}}
{{- range $template.asGuard }}{{ $asGuard = append $asGuard (ternary . (merge (dict "group" $group "resource" $resource) .) (ne .resource "")) }}{{ end -}}
{{- $spellings := list $name (print $name "s") (print $resource "." $group) (print (trim .kind | lower) "." $group) -}}
{{- if eq $name (trim .kind | lower) }}{{ $spellings = append $spellings $resource }}{{ end -}}
{{- $spellings = concat $spellings (include "gleaner.items" (ternary .shortNames (list (.shortNames | default "")) (kindIs "slice" .shortNames)) | fromJsonArray) -}}
{{- $_ := set $custom $name (dict "spellings" $spellings "permissions" $own "asParent" $asParent "takesLinks" $isCompanion "asGuard" $asGuard "hasCascade" true) -}}
{{- end -}}
{{- $alwaysGuarded := $builtin.ALWAYS_GUARDED.permissions -}}
{{- $builtin = omit $builtin "CUSTOM" "CUSTOM_COMPANION" "CUSTOM_EXPIRY_ONLY" "ALWAYS_GUARDED" -}}

{{- $all := list -}}
{{- $takesLinks := false -}}
{{- $hasCascade := false -}}
{{- $guards := $alwaysGuarded -}}
{{- range $typed := include "gleaner.items" $v.kinds | fromJsonArray -}}
{{- $found := false -}}
{{- /* As in the daemon, a name that fits one of customKinds means that entry, and not a built-in kind. */ -}}
{{- range $table := list $custom $builtin -}}
{{- range $kind := $table -}}
{{- if and (not $found) (has $typed $kind.spellings) }}{{ $all = concat $all $kind.permissions }}{{ $found = true }}{{ $takesLinks = or $takesLinks $kind.takesLinks }}{{ $hasCascade = or $hasCascade $kind.hasCascade }}{{ $guards = concat $guards $kind.asGuard }}{{ end -}}
{{- end -}}
{{- end -}}
{{- if not $found -}}
{{- fail (printf "kinds: %q is not a kind. The kinds are %s." $typed (keys $builtin $custom | uniq | sortAlpha | join ", ")) -}}
{{- end -}}
{{- end -}}

{{- range $all -}}
{{- if and (eq .resource "*") $v.namespaces -}}
{{- fail "kinds holds namespace, but the release has a Role in each of namespaces, and could not be upgraded once one has expired. Narrow the scope with namespaceSelector." -}}
{{- end -}}
{{- end -}}

{{- /* The guarded kinds, and the kinds that can use them, are watched too. */ -}}
{{- $guardKinds := include "gleaner.items" ($v.guardKinds | default (list "pod,service,pvc,pv,configmap,secret")) | fromJsonArray -}}
{{- range $typed := ternary list $guardKinds (deepEqual $guardKinds (list "none")) -}}
{{- $found := false -}}
{{- range $table := list $custom $builtin -}}
{{- range $kind := $table -}}
{{- if and (not $found) (has $typed $kind.spellings) }}{{ $guards = concat $guards $kind.asGuard }}{{ $found = true }}{{ end -}}
{{- end -}}
{{- end -}}
{{- if not $found }}{{ fail (printf "guardKinds: %q is not a kind. The kinds are %s." $typed (keys $builtin $custom | uniq | sortAlpha | join ", ")) }}{{ end -}}
{{- end -}}
{{- range $guards -}}
{{- /* With Roles alone, a guard gets no ClusterRole. */ -}}
{{- if and $hasCascade (not (and .cluster (include "gleaner.rolesSuffice" $))) }}{{ $all = append $all . }}{{ end -}}
{{- end -}}

{{- /* An allowed owner is read for its marks. A kind that gleaner does not know is taken to have the usual plural. */ -}}
{{- $owners := list -}}
{{- range prepend ($v.rules | default list) $v.AsMap -}}
{{- $owners = concat $owners (ternary .allowOwners (list (.allowOwners | default "")) (kindIs "slice" .allowOwners)) -}}
{{- end -}}
{{- range $typed := include "gleaner.items" $owners | fromJsonArray -}}
{{- $name := splitList "." $typed | first -}}
{{- $group := splitList "." $typed | rest | join "." | default (get (dict "cronjob" "batch" "deployment" "apps" "statefulset" "apps" "daemonset" "apps" "replicaset" "apps") (trimSuffix "s" $name)) -}}
{{- $plural := regexReplaceAll "([^aeiou])ys$" (regexReplaceAll "(ss|x|ch|sh)s$" (ternary $name (print $name "s") (regexMatch "[^s]s$" $name)) "${1}es") "${1}ies" -}}
{{- $owner := dict "group" $group "resource" $plural "verb" "list" -}}
{{- range $kind := $builtin }}{{ if has $typed $kind.spellings }}{{ $owner = first $kind.asGuard }}{{ end }}{{ end -}}
{{- $all = append $all $owner -}}
{{- end -}}

{{- $features := dict
  "adopt" $v.adopt
-}}
{{- /* A feature is on if the top level or any rule turns it on. */ -}}
{{- range $settings := prepend ($v.rules | default list) $v.AsMap -}}
{{- range list "stuckTTL" "sidecarTTL" "missingServiceTTL" "podTTL" -}}
{{- if not (has (get $settings . | toString | trim | lower) (list "never" "")) }}{{ $_ := set $features . true }}{{ end -}}
{{- end -}}
{{- if regexMatch "[1-9]" (get $settings "notice" | toString) }}{{ $_ := set $features "notice" true }}{{ end -}}
{{- if and $v.archive (ne (get $settings "archiveOutcomes" | default $v.archiveOutcomes | toString | trim | lower) "none") }}{{ $_ := set $features "archive" true }}{{ end -}}
{{- end -}}
{{- range include "gleaner.items" (ternary $v.convention (list ($v.convention | default "")) (kindIs "slice" $v.convention)) | fromJsonArray }}{{ $_ := set $features . true }}{{ end -}}

{{- /* The parent of a link is watched, whether or not it is in kinds. */ -}}
{{- range $link := include "gleaner.items" $v.links | fromJsonArray -}}
{{- $parent := splitList "=" $link | last | splitList ":" -}}
{{- $found := false -}}
{{- range $table := list $custom $builtin -}}
{{- range $kind := $table -}}
{{- if and (not $found) $kind.asParent (has (first $parent | trim) $kind.spellings) -}}
{{- $found = true -}}
{{- range $kind.asParent }}{{ if and $takesLinks (or (ne .verb "get") (eq (len $parent) 1)) }}{{ $all = append $all . }}{{ end }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- if not (and $found (contains "=" $link)) }}{{ fail (printf "links: %q is not LABEL=KIND or LABEL=KIND:LABEL2, where KIND is a workload or pod." $link) }}{{ end -}}
{{- end -}}

{{- /* These permissions do not depend on the kinds. */ -}}
{{- if ne ($v.events | default "none") "none" }}{{ $all = append $all (dict "group" "" "resource" "events" "verb" "create" "live" true) }}{{ end -}}
{{- if not $v.namespaces }}{{ $all = append $all (dict "group" "coordination.k8s.io" "resource" "leases" "verb" "list" "cluster" true) }}{{ end -}}
{{- if not (include "gleaner.rolesSuffice" .) -}}
{{- range list "list" "watch" -}}
{{- $all = append $all (dict "group" "" "resource" "namespaces" "verb" . "cluster" true) -}}
{{- end -}}
{{- end -}}

{{- $needed := list -}}
{{- range $all -}}
{{- if and (not (and $v.dryRun .live)) (or (not .when) (get $features .when)) }}{{ $needed = append $needed . }}{{ end -}}
{{- end -}}
{{- toJson $needed -}}
{{- end -}}

{{/* Whether gleaner can do without a watch of Namespaces, which only a ClusterRole can grant. */}}
{{- define "gleaner.rolesSuffice" -}}
{{- if and .Values.namespaces (not (trim (.Values.namespaceSelector | default ""))) }}true{{ end -}}
{{- end -}}

{{/* Turns a list of permissions into a role's rules, one for each resource. */}}
{{- define "gleaner.rules" -}}
{{- $verbs := dict -}}
{{- range . -}}
{{- $key := printf "%s/%s" .group .resource -}}
{{- $_ := set $verbs $key (append (get $verbs $key | default list) .verb) -}}
{{- end -}}
{{- range $key, $list := $verbs }}
- apiGroups: [{{ splitList "/" $key | first | quote }}]
  resources: [{{ splitList "/" $key | rest | join "/" | quote }}]
  verbs: {{ $list | uniq | sortAlpha | toJson }}
{{- end -}}
{{- end -}}

{{/* A role and its binding. Without a namespace they are a ClusterRole and a ClusterRoleBinding. */}}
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
