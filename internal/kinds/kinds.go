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
	CompanionRule
)

// Kind describes one resource at one version. Kinds are compared by pointer.
type Kind struct {
	// Name is the spelling in --kinds and in metric labels. The versions of a resource share it.
	Name string
	// Kind is the spelling in manifests.
	Kind     string
	Group    string
	Version  string
	Resource string
	// Aliases are the short names that kubectl takes too.
	Aliases []string
	Rule    Rule
	// Custom is nil for the kinds that are part of Kubernetes.
	Custom *Custom
}

const rbac = "rbac.authorization.k8s.io"

func builtin(rule Rule, group, kind string, aliases ...string) *Kind {
	name := strings.ToLower(kind)
	return &Kind{Name: name, Kind: kind, Group: group, Version: "v1", Resource: name + "s", Aliases: aliases, Rule: rule}
}

// The kinds that are part of Kubernetes.
var (
	Job            = builtin(WorkloadRule, "batch", "Job")
	Pod            = builtin(WorkloadRule, "", "Pod", "po")
	Service        = builtin(ServiceRule, "", "Service", "svc")
	EndpointSlice  = builtin(SliceRule, "discovery.k8s.io", "EndpointSlice")
	ConfigMap      = builtin(CompanionRule, "", "ConfigMap", "cm")
	Secret         = builtin(CompanionRule, "", "Secret")
	ServiceAccount = builtin(CompanionRule, "", "ServiceAccount", "sa")
	Role           = builtin(CompanionRule, rbac, "Role")
	RoleBinding    = builtin(CompanionRule, rbac, "RoleBinding")
	Claim          = builtin(CompanionRule, "", "PersistentVolumeClaim", "pvc")
	Volume         = builtin(CompanionRule, "", "PersistentVolume", "pv")
	Namespace      = builtin(Evidence, "", "Namespace")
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
func (k *Kind) ClusterScoped() bool { return k == Namespace || k == Volume }

// HasCleanPodPolicy reports whether the kind says, as Kubeflow's do, what becomes of its Pods and Services.
func (k *Kind) HasCleanPodPolicy() bool { return k.Custom != nil && k.Custom.CleanPodPolicy != nil }

// WhyNotRestorable is empty for the kinds whose manifests are stored before their DELETE.
func (k *Kind) WhyNotRestorable() string {
	switch {
	case k.Rule == WorkloadRule:
		return "a workload would run again, so its manifest is not stored"
	case k == Secret:
		return "a Secret is never read or stored"
	case k == EndpointSlice:
		return "Kubernetes makes a Service's slices itself; restore the Service"
	case k == Claim || k == Volume:
		return "a manifest would not bring its data back, so none is stored"
	}
	return ""
}

// Spellings are the names that Find takes, in lower case.
func (k *Kind) Spellings() []string {
	names := append([]string{k.Name, k.Name + "s"}, k.Aliases...)
	if kind := strings.ToLower(k.Kind); k.Group != "" {
		names = append(names, k.Qualified(), kind+"."+k.Group)
		if k.Name == kind && k.Resource != kind+"s" {
			names = append(names, k.Resource)
		}
	}
	return names
}

// Set is a list of kinds without repeats.
type Set []*Kind

// Default is what gleaner deletes unless told otherwise.
func Default() Set { return Set{Job, Service, EndpointSlice} }

// Builtin is every kind that --kinds takes without a --kind-file.
func Builtin() Set {
	return slices.Concat(Default(), Set{Pod}, embedded(), Set{ConfigMap, Secret, ServiceAccount, Role, RoleBinding, Claim, Volume})
}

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

// Where returns the kinds that pass the test.
func (s Set) Where(test func(*Kind) bool) Set {
	return slices.DeleteFunc(slices.Clone(s), func(k *Kind) bool { return !test(k) })
}

// Names lists the kinds as --kinds spells them.
func (s Set) Names() []string {
	var names []string
	for _, k := range s {
		if !slices.Contains(names, k.Name) {
			names = append(names, k.Name)
		}
	}
	return names
}

// Find matches a typed name in any letter case, singular or plural. It returns every version of the kind.
func (s Set) Find(typed string) (Set, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	found := s.Where(func(k *Kind) bool { return slices.Contains(k.Spellings(), name) })
	if len(found) == 0 {
		return nil, fmt.Errorf("unknown kind %q; the kinds are %s", typed, strings.Join(s.Names(), ", "))
	}
	return found, nil
}
