package object

import (
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"gleaner/internal/kinds"
)

// This file finds what a custom workload uses. Each operator has a schema of its own, but all name
// their fields as Kubernetes does. So any name inside a field such as configMapRef or pullSecrets counts.

// referenceWords are the parts of a field's name that show what kind of object it refers to.
var referenceWords = map[string]*kinds.Kind{
	"configmap": kinds.ConfigMap, "secret": kinds.Secret, "claim": kinds.PVC, "serviceaccount": kinds.ServiceAccount,
}

// readReferences walks a custom resource. below holds the kinds that the fields above value have named.
func (o *Object) readReferences(value any, below kinds.Set) {
	switch value := value.(type) {
	case string:
		for _, kind := range below {
			o.useNamesIn(kind, value)
		}
	case []any:
		for _, item := range value {
			o.readReferences(item, below)
		}
	case map[string]any:
		for key, field := range value {
			if patch, isText := field.(string); isText && key == "podSpecPatch" { // guard: pod-spec-patch
				o.readPodSpecPatch(patch)
			} else if key != "managedFields" {
				o.readReferences(field, below.With(o.readFieldName(key)...))
			}
		}
	}
}

// readFieldName returns the kinds that a field's name speaks of. A key of Spark's
// configuration can also end in an object's name, as spark.kubernetes.driver.secrets.NAME does.
func (o *Object) readFieldName(key string) (named kinds.Set) {
	lower := strings.ToLower(key)
	for word, kind := range referenceWords {
		if _, afterWord, found := strings.Cut(lower, word); found {
			_, name, _ := strings.Cut(afterWord, ".")
			o.useNamesIn(kind, name)
			named = append(named, kind)
		}
	}
	return named
}

// useNamesIn takes a name, a list of names, or Spark's NAME:KEY. A parameter of Argo or Tekton could be any name.
func (o *Object) useNamesIn(kind *kinds.Kind, text string) {
	if strings.Contains(text, "{{") || strings.Contains(text, "$(") { // guard: name-is-a-parameter
		o.use(kind, AnyName)
	}
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ':' }) {
		if name = strings.TrimFunc(name, unicode.IsSpace); isName(name) {
			o.use(kind, name)
		}
	}
}

// readPodSpecPatch reads the part of a Pod's spec that Argo takes as text.
func (o *Object) readPodSpecPatch(text string) {
	var patch map[string]any
	if yaml.Unmarshal([]byte(text), &patch) == nil {
		o.readReferences(patch, nil)
		return
	}
	// Parameters keep the text from being YAML. It may use whatever it speaks of, or anything if it is only a parameter.
	for word, kind := range referenceWords {
		if strings.Contains(strings.ToLower(text), word) || strings.HasPrefix(strings.TrimSpace(text), "{{") {
			o.use(kind, AnyName)
		}
	}
}
