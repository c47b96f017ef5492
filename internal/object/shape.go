package object

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// shape is what the Services that one program creates have in common. They differ only in their own names and in those
// of their Jobs, so with placeholders for these names, thousands of Services share one shape.
type shape struct {
	// selector holds keys and values in turn, each followed by a line feed, which no label can hold.
	selector string
	// manifest is a small Service's manifest as protobuf, or empty.
	manifest string
	// labels is in the form of selector. It is empty if the manifest holds them.
	labels      string
	knowsLabels bool
	// failure is zero for anything but a failed workload.
	failure unique.Handle[Failure]
}

// The placeholders are not valid UTF-8, so no label holds them.
const (
	ownName    = "\xff\xfe"
	parentName = "\xff\xfd"
)

// maxPacked is the most bytes that a cache spends on a manifest. A leaked Service takes about 150.
const maxPacked = 256

// names returns what the placeholders stand for. The Links must be complete.
func (o *Object) names() (own, parent string) {
	if len(o.Links) > 0 {
		parent = o.Links[0].Name
	}
	return o.Name, parent
}

func (o *Object) withPlaceholders(text string) string {
	own, parent := o.names()
	text = strings.ReplaceAll(text, own, ownName)
	if parent == "" {
		return text
	}
	return strings.ReplaceAll(text, parent, parentName)
}

func (o *Object) withNames(text string) string {
	own, parent := o.names()
	return strings.ReplaceAll(strings.ReplaceAll(text, parentName, parent), ownName, own)
}

func (o *Object) shapeOrZero() (s shape) {
	if o.shape != (unique.Handle[shape]{}) {
		s = o.shape.Value()
	}
	return s
}

// setShape keeps at most maxSelectorTerms. With fewer terms a selector matches more Pods, and each keeps the object.
func (o *Object) setShape(selector map[string]string, manifest string) {
	s := shape{selector: o.joinTerms(selector, maxSelectorTerms), manifest: o.withPlaceholders(manifest)}
	// Protobuf's own bytes could look like a placeholder. The manifest is then fetched when it is needed.
	if o.withNames(s.manifest) != manifest {
		s.manifest = ""
	}
	o.shape = unique.Make(s)
}

func (o *Object) joinTerms(set map[string]string, most int) string {
	var terms strings.Builder
	keys := slices.Sorted(maps.Keys(set))
	for _, key := range keys[:min(len(keys), most)] {
		terms.WriteString(key + "\n" + set[key] + "\n")
	}
	return o.withPlaceholders(terms.String())
}

func (o *Object) splitTerms(joined string) (terms []Label) {
	if joined == "" {
		return nil
	}
	for rest := o.withNames(joined); rest != ""; {
		var term Label
		term.Key, rest, _ = strings.Cut(rest, "\n")
		term.Value, rest, _ = strings.Cut(rest, "\n")
		terms = append(terms, term)
	}
	return terms
}

// Selector returns the selector of a Service that could be deleted, or the matchLabels of a
// PodSelector. It is sorted by key, and may lack terms of a very long selector.
func (o *Object) Selector() []Label { return o.splitTerms(o.shapeOrZero().selector) }

// pack returns a small Service's manifest for the cache, or "". No rule reads the manifest, but it must be
// stored before the DELETE, and fetching it then would add a third request to each deletion.
func pack(service *corev1.Service) string {
	small := &corev1.Service{Spec: service.Spec}
	small.Labels, small.Annotations = service.Labels, service.Annotations
	if small.Size() > maxPacked {
		return ""
	}
	data, err := small.Marshal()
	if err != nil {
		return ""
	}
	return string(data)
}

// unpack returns nil if the cache does not hold the object's manifest.
func (o *Object) unpack() (*corev1.Service, error) {
	packed := o.withNames(o.shapeOrZero().manifest)
	if packed == "" {
		return nil, nil
	}
	service := &corev1.Service{}
	return service, service.Unmarshal([]byte(packed))
}

// Manifest returns the object as JSON, or nil if the cache does not hold its manifest.
func (o *Object) Manifest() ([]byte, error) {
	service, err := o.unpack()
	if service == nil || err != nil {
		return nil, err
	}
	service.APIVersion, service.Kind = o.Kind.APIVersion(), o.Kind.Kind
	service.Namespace, service.Name = o.Namespace, o.Name
	return json.Marshal(service)
}
