{{/* A subchart's name is its alias, which can hold capitals and underscores. */}}
{{- define "gleaner.name" -}}
{{- .Values.nameOverride | default (lower .Chart.Name | replace "_" "-") | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "gleaner.fullname" -}}
{{- $name := include "gleaner.name" . -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $full | trunc 63 | trimSuffix "-" | trimSuffix "." -}}
{{- end -}}

{{/* Renders the Service's name. Unlike other names, it must start with a letter and cannot hold a dot. */}}
{{- define "gleaner.service" -}}
{{- $name := include "gleaner.fullname" . -}}
{{- if regexMatch "^[a-z][-a-z0-9]*$" $name -}}
{{- $name -}}
{{- else -}}
{{- /* The hash keeps the Services of the releases team.a and team-a apart. */ -}}
{{- printf "gleaner-%s-%s" (replace "." "-" $name | trunc 46) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- end -}}

{{/* Renders the image's reference. With a digest, the tag is only for people to read. */}}
{{- define "gleaner.image" -}}
{{- $image := .Values.image -}}
{{- $tag := ternary "" (include "gleaner.text" $image.tag) (kindIs "invalid" $image.tag) -}}
{{- $digest := $image.digest | default "" | trim | lower | trimPrefix "@" -}}
{{- if and $digest (not (regexMatch "^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$" $digest)) -}}
{{- fail "image.digest must be sha256: followed by 64 hexadecimal digits." -}}
{{- end -}}
{{- /* make publish puts REPOSITORY:TAG@DIGEST into the chart's annotations. */ -}}
{{- $published := index .Chart.Annotations "gleaner/image" -}}
{{- if or $image.repository $tag $digest -}}
{{- $image.repository | default (regexReplaceAll ":[^:/]*@.*" $published "") -}}
{{- if or $tag (not $digest) }}:{{ $tag | default .Chart.AppVersion }}{{ end -}}
{{- with $digest }}@{{ . }}{{ end -}}
{{- else -}}
{{- $published -}}
{{- end -}}
{{- end -}}

{{- define "gleaner.selector" -}}
app.kubernetes.io/name: {{ include "gleaner.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Renders an object's labels. Takes a list of the root context and extra labels. The selector labels take precedence, so that no value can make the Pods stop matching the Deployment. */}}
{{- define "gleaner.labels" -}}
{{- $root := first . -}}
{{- $standard := dict "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- include "gleaner.strings" (mergeOverwrite $standard $root.Values.commonLabels (last . | default dict) (include "gleaner.selector" $root | fromYaml)) -}}
{{- end -}}

{{/* Renders a map with every value as a string. Labels and annotations must be strings, but --set parses a value such as 1 as a number. */}}
{{- define "gleaner.strings" -}}
{{- $strings := dict -}}
{{- range $key, $value := . -}}
{{- $_ := set $strings $key (include "gleaner.text" $value) -}}
{{- end -}}
{{- toYaml $strings -}}
{{- end -}}

{{/* Renders a value as the user typed it. Helm would print 1000000 from a values file as 1e+06. */}}
{{- define "gleaner.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}

{{- define "gleaner.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "gleaner.fullname" .) -}}
{{- end -}}

{{- define "gleaner.lease" -}}
{{- .Values.leaderElection.resourceName | trim | lower | default (include "gleaner.fullname" .) -}}
{{- end -}}

{{- define "gleaner.leaseNamespace" -}}
{{- .Values.leaderElection.resourceNamespace | trim | lower | default .Release.Namespace -}}
{{- end -}}

{{/* Renders the Prometheus job label. By default it includes the release's namespace to tell releases apart, because gleaner's own namespace label overrides the scrape target's. */}}
{{- define "gleaner.job" -}}
{{- .Values.prometheusRule.job | default (printf "%s/%s" .Release.Namespace (include "gleaner.fullname" .)) -}}
{{- end -}}

{{/* Normalizes a list as gleaner's flags do, and renders it as JSON. Items are split at commas, trimmed, lowercased and deduplicated. */}}
{{- define "gleaner.items" -}}
{{- $items := list -}}
{{- range . -}}
{{- range splitList "," (include "gleaner.text" .) -}}
{{- $items = append $items (trim . | lower) -}}
{{- end -}}
{{- end -}}
{{- $items | compact | uniq | toJson -}}
{{- end -}}
