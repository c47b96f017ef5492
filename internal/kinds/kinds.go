// Package kinds is the table of what gleaner can read and delete. Watches,
// rights, flags and docs all follow from it.
package kinds

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rule names the policy that judges a kind.
type Rule uint8

// The rules. Evidence kinds are read, and never judged.
const (
	Evidence Rule = iota
	WorkloadRule
	ServiceRule
	SliceRule
)

// Kind describes one resource. Kinds are compared by pointer.
type Kind struct {
	// Name is the spelling in --kinds and in metric labels.
	Name string
	// Kind is the spelling in manifests.
	Kind     string
	Group    string
	Version  string
	Resource string
	// Aliases are the short names that kubectl takes too.
	Aliases []string
	Rule    Rule
}

// The kinds that are part of Kubernetes.
var (
	Job           = &Kind{Name: "job", Kind: "Job", Group: "batch", Version: "v1", Resource: "jobs", Rule: WorkloadRule}
	Service       = &Kind{Name: "service", Kind: "Service", Version: "v1", Resource: "services", Aliases: []string{"svc"}, Rule: ServiceRule}
	EndpointSlice = &Kind{Name: "endpointslice", Kind: "EndpointSlice", Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices", Rule: SliceRule}
	Pod           = &Kind{Name: "pod", Kind: "Pod", Version: "v1", Resource: "pods", Aliases: []string{"po"}, Rule: WorkloadRule}
	Namespace     = &Kind{Name: "namespace", Kind: "Namespace", Version: "v1", Resource: "namespaces"}
)

// APIVersion is the apiVersion of the kind's manifests.
func (k *Kind) APIVersion() string { return k.GVR().GroupVersion().String() }

// GVR addresses the kind on the API server.
func (k *Kind) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

// Qualified is the resource as RBAC messages spell it, such as jobs.batch.
func (k *Kind) Qualified() string { return k.GVR().GroupResource().String() }

// ClusterScoped reports whether the kind's objects live outside namespaces.
func (k *Kind) ClusterScoped() bool { return k == Namespace }

// Set is a list of kinds without repeats.
type Set []*Kind

// Default is what gleaner deletes unless told otherwise.
func Default() Set { return Set{Job, Service, EndpointSlice} }

// Builtin is every kind that --kinds takes.
func Builtin() Set { return Default() }

// Has reports whether k is in the set.
func (s Set) Has(k *Kind) bool { return slices.Contains(s, k) }

// With returns the set with the given kinds added.
func (s Set) With(more ...*Kind) Set {
	for _, k := range more {
		if !s.Has(k) {
			s = append(slices.Clip(s), k)
		}
	}
	return s
}

// Names lists the kinds as --kinds spells them.
func (s Set) Names() []string {
	names := make([]string, len(s))
	for i, k := range s {
		names[i] = k.Name
	}
	return names
}

// Find matches a typed name in any letter case, singular or plural.
func (s Set) Find(typed string) (*Kind, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	for _, k := range s {
		if slices.Contains(k.Spellings(), name) {
			return k, nil
		}
	}
	return nil, fmt.Errorf("unknown kind %q; the kinds are %s", typed, strings.Join(s.Names(), ", "))
}

// Spellings are the names that Find takes, in lower case.
func (k *Kind) Spellings() []string {
	names := append([]string{k.Name, k.Name + "s"}, k.Aliases...)
	if k.Group != "" {
		names = append(names, k.Qualified(), strings.ToLower(k.Kind)+"."+k.Group)
	}
	return names
}
