{{/* Rejects the values from which no working release can be made. gleaner check refuses gleaner's own settings. */}}
{{- define "gleaner.validate" -}}
{{- $v := .Values -}}
{{- if eq (toString $v.enabled) "false" -}}
{{- fail "enabled=false would not turn gleaner off. It works only in a parent chart that names it as this dependency's condition." -}}
{{- end -}}
{{- if not (or $v.image.repository (index .Chart.Annotations "gleaner/image")) -}}
{{- fail "image.repository is required, because this copy of the chart names no image. Run 'make publish REGISTRY=HOST/PATH' and install the chart that it pushes. Or build an image with 'make image IMAGE=NAME:TAG', push it, and set image.repository=NAME and image.tag=TAG." -}}
{{- end -}}
{{- if $v.archive }}{{ include "gleaner.checkArchive" $v }}{{ end -}}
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
{{- range $i, $rule := $v.rules -}}
{{- include "gleaner.checkTexts" (list (printf "rules[%d]" $i) (pick $rule "name" "groupBy")) -}}
{{- if kindIs "map" $rule.match }}{{ include "gleaner.checkTexts" (list (printf "rules[%d].match" $i) $rule.match) }}{{ end -}}
{{- end -}}
{{- range $arg := $v.extraArgs -}}
{{- if regexMatch "^--once(=|$)" (toString $arg) -}}
{{- fail "extraArgs cannot hold --once: the Deployment would start gleaner again each time that it ended." -}}
{{- end -}}
{{- range $flag, $value := dict "--dry-run" "dryRun" "--kinds" "kinds" "--guard-kinds" "guardKinds" "--namespace" "namespaces" "-n" "namespaces" "--store" "persistence" "--listen" "port" "--archive" "archive" "--archive-outcomes" "archiveOutcomes" "--config" "rules" -}}
{{- if regexMatch (printf "^%s(=|$)" $flag) (toString $arg) -}}
{{- fail (printf "extraArgs cannot hold %s, because the rest of the release would not follow it. Use the value %s." $flag $value) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/*
Refuses a boolean or a number where text belongs. Helm makes false of an unquoted off and 8 of 010, and a keep rule for
those would keep nothing. The schema does this for the top-level values. Takes a list of a path and the map at that path.
*/}}
{{- define "gleaner.checkTexts" -}}
{{- $path := first . -}}
{{- range $key, $value := last . -}}
{{- range $item := ternary $value (list $value) (kindIs "slice" $value) -}}
{{- if has (kindOf $item) (list "bool" "float64" "int64" "int") -}}
{{- fail (printf "%s.%s must be text, but Helm has read it as %s. An unquoted off, no or 010 is a boolean or a number. Put it in quotes, or use --set-string." $path $key (toJson $item)) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Refuses an archive that would be lost with the Pod, since gleaner deletes the originals. Takes the values. */}}
{{- define "gleaner.checkArchive" -}}
{{- $url := trim .archive -}}
{{- if regexMatch "^(?i)file:" $url -}}
{{- $folder := printf "%s/" (urlParse $url).path | clean -}}
{{- /* The folder is on the volume with the longest mount path above it. */ -}}
{{- $volumes := dict "store" (ternary dict (dict "emptyDir" dict) (not (empty .persistence.enabled))) -}}
{{- range .extraVolumes }}{{ $_ := set $volumes .name . }}{{ end -}}
{{- $found := dict "mountPath" "" -}}
{{- range prepend (.extraVolumeMounts | default list) (dict "name" "store" "mountPath" .persistence.mountPath) -}}
{{- if and (hasPrefix (printf "%s/" (clean .mountPath)) (printf "%s/" $folder)) (gt (len (clean .mountPath)) (len $found.mountPath)) }}{{ $found = merge (dict "mountPath" (clean .mountPath)) . }}{{ end -}}
{{- end -}}
{{- $volume := get $volumes ($found.name | default "") | default dict -}}
{{- /* A volume with nothing but a name is an emptyDir. */ -}}
{{- $lasts := and $found.name (not $found.readOnly) (not (pick $volume "emptyDir" "ephemeral" "configMap" "secret" "projected" "downwardAPI" "image")) (or (eq $found.name "store") (omit $volume "name")) -}}
{{- if not $lasts -}}
{{- fail (printf "archive is the folder %s, which goes with the Pod or cannot be written. Mount a PersistentVolumeClaim there with extraVolumes and extraVolumeMounts, or use s3://." $folder) -}}
{{- end -}}
{{- end -}}
{{- end -}}
