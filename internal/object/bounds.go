package object

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/kinds"
)

// The API server accepts an object with thousands of owners, volumes or selector terms, and does not limit
// the length of most names that an object refers to. These limits keep an Object small. Past each one, more
// objects stay, and never fewer.
const (
	maxNameLength    = validation.DNS1123SubdomainMaxLength
	maxOwners        = 8
	maxUsesOfAKind   = 64
	maxSubjects      = 64
	maxSelectorTerms = 32
	// MaxPodLabels is the most labels of a Pod, or of a Pod template, that are kept.
	MaxPodLabels = 64
)

// AnyName is the name in a Uses link of an object that counts as using every object of the link's kind.
const AnyName = "*"

// bounded cuts off a name that is too long to be any object's. It copies the rest, so that the original can be freed.
func bounded(name string) string {
	if len(name) <= maxNameLength {
		return name
	}
	return strings.Clone(name[:maxNameLength+1])
}

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

func isNamespaceName(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }

// use links nothing if name is empty, as it is for an optional field that is absent.
func (o *Object) use(kind *kinds.Kind, name string) {
	if name == "" {
		return
	}
	anyOfKind, count := Link{Relation: Uses, Kind: kind, Name: AnyName}, 0
	for _, l := range o.Links {
		if l.Relation == Uses && l.Kind == kind {
			if l.Name == name || l.Name == AnyName {
				return
			}
			count++
		}
	}
	if count < maxUsesOfAKind && len(name) <= maxNameLength {
		o.link(Link{Relation: Uses, Kind: kind, Name: name})
		return
	}
	o.Links = slices.DeleteFunc(o.Links, func(l Link) bool { return l.Relation == Uses && l.Kind == kind })
	o.link(anyOfKind) // guard: many-uses
}
