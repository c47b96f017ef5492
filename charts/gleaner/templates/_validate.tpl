{{/* Rejects combinations of values that cannot work. values.schema.json checks each value on its own. */}}
{{- define "gleaner.validate" -}}
{{- $v := .Values -}}
{{- if not $v.image.repository -}}
{{- fail "image.repository is required, because no image of gleaner is published. Build one with 'make image IMAGE=NAME:TAG', push it, and set image.repository=NAME and image.tag=TAG." -}}
{{- end -}}
{{- if gt (int $v.replicaCount) 1 -}}
{{- if $v.persistence.enabled -}}
{{- fail "replicaCount above 1 needs persistence.enabled=false: replicas cannot share one ReadWriteOnce claim. Each replica then has a store of its own." -}}
{{- end -}}
{{- if not $v.leaderElection.enabled -}}
{{- fail "replicaCount above 1 needs leaderElection.enabled=true, or every replica would delete." -}}
{{- end -}}
{{- end -}}
{{- if and $v.persistence.existingClaim (not $v.persistence.enabled) -}}
{{- fail "persistence.existingClaim is set but persistence.enabled is false, so the claim would not be used." -}}
{{- end -}}
{{- if and (not $v.serviceAccount.create) (not $v.serviceAccount.name) -}}
{{- fail "serviceAccount.create=false needs serviceAccount.name." -}}
{{- end -}}
{{- if and $v.namespaces (not (include "gleaner.items" $v.namespaces | fromJsonArray)) -}}
{{- fail "namespaces holds only empty names. Name a namespace, or make the list empty to mean all." -}}
{{- end -}}
{{- range include "gleaner.items" $v.namespaces | fromJsonArray -}}
{{- if not (regexMatch "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" .) -}}
{{- fail (printf "namespaces: %q is not a namespace's name." .) -}}
{{- end -}}
{{- end -}}
{{- range $arg := $v.extraArgs -}}
{{- if regexMatch "^--once(=|$)" (toString $arg) -}}
{{- fail "extraArgs cannot hold --once: the Deployment would start gleaner again each time that it ended." -}}
{{- end -}}
{{- range $flag, $value := dict "--dry-run" "dryRun" "--kinds" "kinds" "--namespace" "namespaces" "-n" "namespaces" "--store" "persistence" "--listen" "port" -}}
{{- if regexMatch (printf "^%s(=|$)" $flag) (toString $arg) -}}
{{- fail (printf "extraArgs cannot hold %s, because the rest of the release would not follow it. Use the value %s." $flag $value) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
