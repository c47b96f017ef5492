{{/*
Renders the arguments of gleaner run as a YAML list. They say only what belongs to this Pod. Every other value reaches
gleaner through --config.
*/}}
{{- define "gleaner.args" -}}
{{- $v := .Values -}}
{{- $flags := dict
  "config" "/etc/gleaner-config/values.yaml"
  "store" (printf "%s/gleaner/gleaner.db" $v.persistence.mountPath | clean)
  "listen" (printf ":%d" (int $v.port))
  "release-port" $v.releaseAccess.port
  "kubeconfig" $v.kubeconfig
  "context" $v.context
  "leader-elect" $v.leaderElection.enabled
-}}
{{- if $v.leaderElection.enabled -}}
{{- $_ := set $flags "leader-elect-resource-name" (include "gleaner.lease" .) -}}
{{- $_ := set $flags "leader-elect-resource-namespace" (include "gleaner.leaseNamespace" .) -}}
{{- $_ := set $flags "leader-elect-lease-duration" $v.leaderElection.leaseDuration -}}
{{- $_ := set $flags "leader-elect-renew-deadline" $v.leaderElection.renewDeadline -}}
{{- $_ := set $flags "leader-elect-retry-period" $v.leaderElection.retryPeriod -}}
{{- end -}}
{{- $args := list -}}
{{- range $name, $value := $flags -}}
{{- if not (kindIs "invalid" $value) -}}
{{- with include "gleaner.text" $value }}{{ $args = append $args (printf "--%s=%s" $name .) }}{{ end -}}
{{- end -}}
{{- end -}}

{{- /*
gleaner reads extraArgs from the file, where they add to the other values. As arguments they would replace those, and a
second --selector would widen the scope. It passes over the flags that belong to the Pod, so those are given here.
*/ -}}
{{- $belongsToPod := false -}}
{{- range $v.extraArgs -}}
{{- $arg := include "gleaner.text" . -}}
{{- if hasPrefix "-" $arg -}}
{{- $belongsToPod = regexMatch "^--(kubeconfig|context|as|as-group|kind-file|release-port|leader-elect[-a-z]*)(=|$)" $arg -}}
{{- end -}}
{{- if $belongsToPod }}{{ $args = append $args $arg }}{{ end -}}
{{- end -}}

{{- range $args }}
{{- /* Escape dollar signs where needed, because the kubelet expands $(NAME) and turns $$ into $. */}}
- {{ ternary (replace "$" "$$" .) . (regexMatch "\\$[$(]" .) | toJson }}
{{- end -}}
{{- end -}}

{{/* Renders the file of --config. It holds only the values that gleaner reads, because others may be secret. */}}
{{- define "gleaner.config" -}}
{{- $config := dict -}}
{{- range $key := .Files.Get "files/settings.txt" | trim | splitList "\n" -}}
{{- $value := get $.Values $key -}}
{{- /*
Blank items are dropped, because Helm makes [""] of --set KEY={}. gleaner.validate has refused that for namespaces, where
[] means all. In extraArgs, a blank item can be a flag's value.
*/ -}}
{{- if and (kindIs "slice" $value) (ne $key "extraArgs") -}}
{{- $items := list -}}
{{- range $value }}{{ if or (not (kindIs "string" .)) (trim (toString .)) }}{{ $items = append $items . }}{{ end }}{{ end -}}
{{- $value = $items -}}
{{- end -}}
{{- if not (or (kindIs "invalid" $value) (deepEqual $value "")) }}{{ $_ := set $config $key $value }}{{ end -}}
{{- end -}}
{{- $_ := set $config "changeHold" (include "gleaner.changeHold" .) -}}
{{- toYaml $config -}}
{{- end -}}

{{/* Renders changeHold. A blank one, as after --reuse-values, must not fall back to the flag's default of no hold. */}}
{{- define "gleaner.changeHold" -}}
{{- ternary "" (toString .Values.changeHold | trim) (kindIs "invalid" .Values.changeHold) | default "15m" -}}
{{- end -}}

{{/*
Renders the name of the ConfigMap that holds that file. gleaner reads the file only at its start, so a new name replaces
the Pod when a value changes. And a Pod of an older revision, as after kubectl rollout undo, never runs on newer values.
*/}}
{{- define "gleaner.configMap" -}}
{{- printf "%s-%s" (include "gleaner.fullname" .) (include "gleaner.config" . | sha256sum | trunc 10) -}}
{{- end -}}
