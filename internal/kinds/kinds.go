// Package kinds describes, as data, the resources that gleaner reads and deletes.
// Watches, live checks, RBAC rules, flags and docs all follow from these descriptions.
package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind describes one resource at one version. Kinds are compared by pointer.
type Kind struct {
	// Name is the spelling in --kinds, in metric labels and in the store. The versions of a resource share it.
	Name string
	// Kind is the spelling in manifests.
	Kind     string
	Group    string
	Version  string
	Resource string
	// Aliases are further names that --kinds takes, such as kubectl's short names.
	Aliases       []string
	ClusterScoped bool
	// CRD is whether a CustomResourceDefinition defines the kind. The API server may then not serve it at all.
	CRD bool
	// FromFile is whether the kind comes from the user's --kind-file.
	FromFile bool

	Format Format
	// PageSize is the number of objects in one page of a list. Zero stands for the default.
	PageSize int64
	// IndexedByUID is worth its memory for a kind that many objects name by UID. Other kinds are scanned.
	IndexedByUID bool
	// UnfinishedSelector is a field selector for the objects that may still run, if the kind has such a field.
	UnfinishedSelector string

	Category Category
	// Workload is set for a workload whose status is read as a kind file describes. Jobs and Pods are read by Go code.
	Workload *Workload
	// Pods says how to find the Pods of a workload. It is nil if a kind file does not say.
	Pods *Pods
	// Companion is set for the kinds of CompanionCategory.
	Companion *Companion
	// NotRestorable says why no manifest is stored before a DELETE. It is empty if one is stored.
	NotRestorable string
}

// Category names the policy that decides whether an object of a kind is deleted.
type Category uint8

// The categories.
const (
	// NeverDeleted is for a kind that is only read, to decide about other kinds.
	NeverDeleted Category = iota
	// WorkloadCategory is for something that runs to an end, and is deleted after a TTL.
	WorkloadCategory
	ServiceCategory
	EndpointSliceCategory
	// CompanionCategory is for something that a launcher creates beside a workload, such as a ConfigMap.
	CompanionCategory
	// ExpiryCategory is for something that never finishes and has no parent, and so goes only when it expires.
	ExpiryCategory
)

// Format is the form in which the API server is asked for a kind's objects.
type Format uint8

// The formats.
const (
	// MetadataOnly is enough if the rules read nothing else. It keeps a Secret's data from ever being requested.
	MetadataOnly Format = iota
	// Typed is client-go's struct, sent as protobuf.
	Typed
	// Unstructured is JSON, for custom resources.
	Unstructured
)

// Companion says what keeps a companion after its parent is gone.
type Companion struct {
	// UsedBy are the kinds whose objects keep the companion while they refer to it. If Pod
	// is one of them, the unfinished objects of all enabled workload kinds count too.
	UsedBy Set
	// UsedThrough is set if UsedBy never refer to the companion itself, but to an object of this kind
	// that the companion names. A Pod, for example, uses a RoleBinding through its ServiceAccount.
	UsedThrough *Kind
	// BelongsTo is a kind, besides Job, whose object must be gone before the companion goes.
	BelongsTo *Kind
	// SelectsPods is set if the companion is used by the Pods and templates that it selects, and not by references to it.
	SelectsPods bool
	// RoutesToServices is set if the companion is in use while one of the Services that it names has an endpoint.
	RoutesToServices bool
	// HoldsData is set if a wrong deletion could lose data, so that no manifest makes up for it.
	HoldsData bool
}

// APIVersion is the apiVersion of the kind's manifests.
func (k *Kind) APIVersion() string { return k.GVR().GroupVersion().String() }

// GVR addresses the kind on the API server.
func (k *Kind) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

// Qualified is the resource as RBAC messages spell it, such as jobs.batch.
func (k *Kind) Qualified() string { return k.GVR().GroupResource().String() }

// SameResource reports whether two kinds differ at most in their versions.
func (k *Kind) SameResource(other *Kind) bool {
	return k.Group == other.Group && k.Resource == other.Resource
}

// IsWorkload reports whether the kind's objects run to an end.
func (k *Kind) IsWorkload() bool { return k.Category == WorkloadCategory }

// ServesWorkloads is true of Services and companions, which a workload can use and leave behind.
func (k *Kind) ServesWorkloads() bool {
	return k.Category == ServiceCategory || k.Category == CompanionCategory
}

// GetsNotice reports whether --notice applies to the kind. Elsewhere it would take the right to patch, say, Secrets.
func (k *Kind) GetsNotice() bool { return k.IsWorkload() || k.Category == ExpiryCategory }

// Restorable reports whether an object's manifest is stored before its DELETE.
func (k *Kind) Restorable() bool { return k.NotRestorable == "" }

// HasCleanPodPolicy reports whether the kind says, as Kubeflow's kinds do, what becomes of its Pods and Services.
func (k *Kind) HasCleanPodPolicy() bool { return k.Workload != nil && k.Workload.CleanPodPolicy != nil }

// Spellings are the names that Set.Find takes for the kind, in lower case.
func (k *Kind) Spellings() []string { return append(k.fullNames(), k.Aliases...) }

func (k *Kind) fullNames() []string {
	names := []string{k.Name, k.Name + "s"}
	kind := strings.ToLower(k.Kind)
	if k.Group != "" {
		names = append(names, k.Qualified(), kind+"."+k.Group)
	}
	if k.Name == kind && k.Resource != kind+"s" {
		names = append(names, k.Resource)
	}
	return names
}
