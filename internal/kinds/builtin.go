package kinds

import (
	"cmp"
	_ "embed" // for workloads.yaml
	"fmt"
	"slices"
	"strings"
	"sync"

	"gleaner/internal/config/yamlfile"
)

const (
	rbacGroup       = "rbac.authorization.k8s.io"
	networkingGroup = "networking.k8s.io"

	workloadNotRestorable = "a workload would run again, so its manifest is not stored"
	claimNotRestorable    = "a manifest would not bring its data back, so none is stored"
)

// The kinds of Kubernetes itself that have rules of their own.
var (
	Job = kubernetesKind(Kind{
		Kind: "Job", Group: "batch", Category: WorkloadCategory, Format: Typed, IndexedByUID: true,
		NotRestorable: workloadNotRestorable,
		Pods:          &Pods{Labels: []PodLabel{{Key: "batch.kubernetes.io/controller-uid", Value: Path{"metadata", "uid"}}}},
	})
	Pod = kubernetesKind(Kind{
		Kind: "Pod", Aliases: []string{"po"}, Category: WorkloadCategory, Format: Typed, NotRestorable: workloadNotRestorable,
		Pods: &Pods{}, UnfinishedSelector: "status.phase!=Succeeded,status.phase!=Failed",
	})
	// Services and EndpointSlices are small, and leak by the ten thousand. They come in larger pages
	// because, for each page, the API server's cache walks all that is left of the list.
	Service = kubernetesKind(Kind{
		Kind: "Service", Aliases: []string{"svc"}, Category: ServiceCategory, Format: Typed, IndexedByUID: true,
		PageSize: 2500,
	})
	EndpointSlice = kubernetesKind(Kind{
		Kind: "EndpointSlice", Group: "discovery.k8s.io", Category: EndpointSliceCategory, Format: Typed, PageSize: 1000,
		NotRestorable: "Kubernetes creates a Service's EndpointSlices itself; restore the Service",
	})
	Namespace = kubernetesKind(Kind{
		Kind: "Namespace", Aliases: []string{"ns"}, Category: ExpiryCategory, ClusterScoped: true,
	})
)

// podLog is the subresource that serves a container's log.
var podLog = &Kind{Kind: Pod.Kind, Version: "v1", Resource: "pods/log"}

// everything stands for all resources in an RBAC rule.
var everything = &Kind{Group: "*", Resource: "*"}

// The kinds that are always read for their Pod templates. --kinds takes the last two only from a kind file.
var (
	Deployment  = template(Kind{Kind: "Deployment", Group: "apps", Aliases: []string{"deploy"}})
	StatefulSet = template(Kind{Kind: "StatefulSet", Group: "apps", Aliases: []string{"sts"}})
	CronJob     = template(Kind{Kind: "CronJob", Group: "batch"})
	DaemonSet   = template(Kind{Kind: "DaemonSet", Group: "apps"})
)

// ReplicaSet is read only because it stands between a Deployment and its Pods.
var ReplicaSet = kubernetesKind(Kind{Kind: "ReplicaSet", Group: "apps"})

// The companions. A new one that no Go code needs to name can be written straight into the list at the end.
var (
	templates = Set{CronJob, Deployment, StatefulSet, DaemonSet}
	podSpecs  = templates.With(Job, Pod)
	inPodSpec = Companion{UsedBy: podSpecs}

	ConfigMap = companion(Kind{Kind: "ConfigMap", Aliases: []string{"cm"}}, inPodSpec)
	Secret    = companion(
		Kind{Kind: "Secret", NotRestorable: "a Secret is never read or stored"},
		Companion{UsedBy: Set{ServiceAccount, Ingress}.With(podSpecs...)})
	ServiceAccount = companion(Kind{Kind: "ServiceAccount", Aliases: []string{"sa"}, Format: Typed}, inPodSpec)
	Role           = companion(Kind{Kind: "Role", Group: rbacGroup}, Companion{UsedBy: Set{RoleBinding}})
	RoleBinding    = companion(
		Kind{Kind: "RoleBinding", Group: rbacGroup, Format: Typed},
		Companion{UsedBy: podSpecs, UsedThrough: ServiceAccount})
	PVC = companion(
		Kind{Kind: "PersistentVolumeClaim", Aliases: []string{"pvc"}, Format: Typed, NotRestorable: claimNotRestorable},
		Companion{UsedBy: podSpecs, HoldsData: true})
	PV = companion(
		Kind{Kind: "PersistentVolume", Aliases: []string{"pv"}, ClusterScoped: true, Format: Typed},
		Companion{UsedBy: podSpecs, UsedThrough: PVC, BelongsTo: PVC, HoldsData: true})
	Ingress = companion(
		Kind{Kind: "Ingress", Group: networkingGroup, Resource: "ingresses", Aliases: []string{"ing"}, Format: Typed},
		Companion{RoutesToServices: true})

	selectsPods = Companion{UsedBy: podSpecs, SelectsPods: true}
	companions  = Set{
		ConfigMap, Secret, ServiceAccount, Role, RoleBinding, PVC, PV, Ingress,
		companion(Kind{
			Kind: "NetworkPolicy", Group: networkingGroup, Resource: "networkpolicies", Aliases: []string{"netpol"},
			Format: Typed,
		}, selectsPods),
		companion(Kind{Kind: "PodDisruptionBudget", Group: "policy", Aliases: []string{"pdb"}, Format: Typed}, selectsPods),
	}
)

// kubernetesKind fills in the names that follow from k.Kind.
func kubernetesKind(k Kind) *Kind {
	k.Name = strings.ToLower(k.Kind)
	k.Version, k.Resource = cmp.Or(k.Version, "v1"), cmp.Or(k.Resource, k.Name+"s")
	return &k
}

func template(k Kind) *Kind {
	k.Category, k.Format = ExpiryCategory, Typed
	return kubernetesKind(k)
}

func companion(k Kind, c Companion) *Kind {
	k.Category, k.Companion = CompanionCategory, &c
	return kubernetesKind(k)
}

//go:embed workloads.yaml
var workloadsYAML []byte

func parseBytes(data []byte) (entries, []string, error) {
	file, err := yamlfile.Parse(data)
	if err != nil {
		return nil, nil, err
	}
	return parse(file)
}

var customWorkloads = sync.OnceValue(func() Set {
	entries, _, err := parseBytes(workloadsYAML)
	if err != nil {
		panic(fmt.Sprint("workloads.yaml: ", err))
	}
	return entries.kinds()
})

func builtinWorkload(name string) *Kind {
	return customWorkloads()[slices.IndexFunc(customWorkloads(), func(k *Kind) bool { return k.Name == name })]
}

// SparkApplication is the kind that a driver Pod of the Spark operator waits for.
func SparkApplication() *Kind { return builtinWorkload("sparkapplication") }

// Default is what gleaner deletes if --kinds is not given.
func Default() Set { return Set{Job, Service, EndpointSlice} }

// Builtin is every kind that --kinds takes without a --kind-file.
func Builtin() Set {
	return slices.Concat(Default(), Set{Pod}, customWorkloads(), companions, Set{Namespace, Deployment, StatefulSet})
}
