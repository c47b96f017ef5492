{{- define "gleaner.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "gleaner.fullname" -}}
{{- $name := include "gleaner.name" . -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $full | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "gleaner.selector" -}}
app.kubernetes.io/name: {{ include "gleaner.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes the context and more labels. The selector's labels win, so that no value can detach the Pods. */}}
{{- define "gleaner.labels" -}}
{{- $root := first . -}}
{{- $standard := dict "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- include "gleaner.strings" (mergeOverwrite $standard $root.Values.commonLabels (last . | default dict) (include "gleaner.selector" $root | fromYaml)) -}}
{{- end -}}

{{/* A map whose values are all strings, though --set makes a number of 1. */}}
{{- define "gleaner.strings" -}}
{{- $strings := dict -}}
{{- range $key, $value := . -}}
{{- $_ := set $strings $key (include "gleaner.text" $value) -}}
{{- end -}}
{{- toYaml $strings -}}
{{- end -}}

{{/* A value as it was typed. Printed directly, 1000000 from a values file would be 1e+06. */}}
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

{{/* gleaner's own namespace label takes the place of the target's, so the job label has to tell releases apart. */}}
{{- define "gleaner.job" -}}
{{- .Release.Namespace }}/{{ include "gleaner.fullname" . -}}
{{- end -}}

{{/* A list as the flags read it, in JSON: split at commas, trimmed, in lower case, without repeats. */}}
{{- define "gleaner.items" -}}
{{- $items := list -}}
{{- range . -}}
{{- range splitList "," (include "gleaner.text" .) -}}
{{- $items = append $items (trim . | lower) -}}
{{- end -}}
{{- end -}}
{{- $items | compact | uniq | toJson -}}
{{- end -}}
