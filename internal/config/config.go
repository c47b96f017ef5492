// Package config holds gleaner's one configuration, which the flags, --config and the chart's values share.
//
// A setting is a field of Config or, if a rule can set it too, of policy.Settings. The field's comment is the flag's
// help, which make generate copies into generated.json. Its tags say the rest:
//
//	yaml     the key in the chart's values, and so in --config; a setting without one is only a flag
//	flag     the flag, and after a comma its shorthand
//	type     how a value is written, as parse.go defines it; a bool needs none
//	default  the default, as it would be typed
//	merge    "add" if the flag adds to the file's list, because replacing it would expose what the file protects
//
// Flags.Load gathers the defaults, the file and the flags, checks them, and compiles the policy.
package config

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/archive/sink"
	"gleaner/internal/policy"
)

// Config is every setting. Those outside Run decide what is deleted, so plan and explain take them too.
type Config struct {
	// A values file of the Helm chart, which can also hold rules. Several are merged in order, as by helm -f. A flag
	// replaces a top-level value of the files. Without dryRun: false in them, gleaner run is a dry run.
	Files []string `flag:"config" type:"paths"`
	// The kinds that may be deleted, in place of the default.
	Kinds []string `yaml:"kinds" flag:"kinds" type:"kinds" default:"job,service,endpointslice"`
	// The kinds to look for among what Kubernetes would delete with an object, or none. The default is
	// pod,service,persistentvolumeclaim,persistentvolume,configmap,secret. The kinds in --kinds and the built-in
	// workloads always count.
	GuardKinds []string `yaml:"guardKinds" flag:"guard-kinds" type:"kinds"`
	// A YAML file that adds workloads and companions of your own to those that --kinds takes.
	KindFile string `flag:"kind-file" type:"path"`
	// Work only in these namespaces, in place of all. gleaner then needs only Roles there, unless it deletes
	// PersistentVolumes or has --namespace-selector.
	Namespaces []string `yaml:"namespaces" flag:"namespace,n" type:"names"`
	// Leave these namespaces alone, besides kube-system, kube-public, kube-node-lease. Naming one of those three in
	// --namespace brings it back into scope.
	ExcludeNamespaces []string `yaml:"excludeNamespaces" flag:"exclude-namespace" type:"globs" merge:"add"`
	// Work only in namespaces with these labels.
	NamespaceSelector labels.Selector `yaml:"namespaceSelector" flag:"namespace-selector" type:"selector"`
	// Delete only objects with these labels. An object without them still keeps the objects that depend on it.
	Selector labels.Selector `yaml:"selector" flag:"selector,l" type:"selector"`

	// Settings are the TTLs and limits, which a rule can set too.
	Settings policy.Settings `yaml:",inline"`

	// Delete a workload only after writing its manifest, Pods and logs here, and keep an audit trail of all deletions.
	// Give file:///FOLDER or s3://BUCKET/PREFIX.
	Archive sink.URL `yaml:"archive" flag:"archive" type:"url"`
	// Where a request to S3 names the bucket: in the path, or in a virtual host's name. auto takes the path if
	// AWS_ENDPOINT_URL is set.
	ArchiveAddressing string `yaml:"archiveAddressing" flag:"archive-addressing" type:"auto|path|virtual" default:"auto"`
	// Keep objects that a deployment tool would create again. Give a label or annotation as KEY or KEY=VALUE, or a
	// field manager as manager:PREFIX. A hyphen at the end exempts a marker.
	ManagedMarkers []string `yaml:"managedMarkers" flag:"managed-marker" type:"keys" merge:"add"`
	// The names of further containers that count as sidecars, for --sidecar-ttl. A name such as proxy-* matches by
	// its prefix.
	SidecarContainers []string `yaml:"sidecarContainers" flag:"sidecar-container" type:"containers"`
	// With LABEL=KIND, a Service or companion with that label belongs to the workload or Pod that the label's value
	// names. With LABEL=KIND:LABEL2, it belongs to every one whose LABEL2 has that value.
	Links []string `yaml:"links" flag:"link" type:"links"`
	// Also follow the labels and names of these launchers. funnel, arc and janitor can delete running work.
	Conventions []string `yaml:"convention" flag:"convention" type:"conventions" default:"none"`
	// Make a Job the owner of its Service of the same name, so that Kubernetes deletes them together.
	Adopt bool `yaml:"adopt" flag:"adopt"`
	// The most deletes a second, over all kinds, or unlimited.
	DeleteRate float64 `yaml:"deleteRate" flag:"delete-rate" type:"rate" default:"20"`
	// The most deletes in any hour, or unlimited. The count survives restarts.
	DeleteBudget float64 `yaml:"deleteBudget" flag:"delete-budget" type:"budget" default:"unlimited"`

	Run Run `yaml:",inline"`
}

// Run holds the settings that only the daemon has.
type Run struct {
	// Do everything but the DELETE, and log what would go.
	DryRun bool `yaml:"dryRun" flag:"dry-run"`
	// Delete nothing for this long when the policy differs from the last one that ran, or is the first that deletes.
	// The hold is recorded on the Lease or, without --leader-elect, in the store.
	ChangeHold time.Duration `yaml:"changeHold" flag:"change-hold" type:"duration" default:"0s"`
	// Delete what is due, wait for the grace period of the orphans that are found, print a summary and exit.
	Once bool `flag:"once"`
	// The most deletions that are under way at once. gleaner uses no more workers than --delete-rate, unless that is
	// below 8.
	Workers int `yaml:"workers" flag:"workers" type:"1..1024" default:"64"`
	// How long deletions stay in the history, up to 32 MiB for each kind.
	HistoryRetention time.Duration `yaml:"historyRetention" flag:"history-retention" type:"period" default:"7d"`
	// The most that --archive keeps of one log. Of a longer log it keeps the end.
	ArchiveMaxLog int64 `yaml:"archiveMaxLog" flag:"archive-max-log" type:"size" default:"10MiB"`
	// Which Kubernetes Events to write: warnings about what an object's author must fix, also one for each deletion,
	// or none.
	Events string `yaml:"events" flag:"events" type:"warnings|all|none" default:"warnings"`
	// Keep a ConfigMap gleaner-report in each namespace that has something to report: the times that apply there, what
	// goes next and what went lately.
	TenantReports bool `yaml:"tenantReports" flag:"tenant-reports"`
	// The format of the log, which goes to standard error.
	LogFormat string `yaml:"logFormat" flag:"log-format" type:"text|json" default:"text"`
	// The lowest level that is logged.
	LogLevel string `yaml:"logLevel" flag:"log-level" type:"debug|info|warn|error" default:"info"`

	// The remaining settings describe the release's Pod, and would mislead a command that reads the same file
	// elsewhere. So the chart passes them as arguments.

	// The file that holds pending deletions and the history. The default is gleaner/gleaner.db in the user's cache
	// directory.
	Store string `flag:"store" type:"file"`
	// The address for /metrics, /healthz and /readyz. An empty address serves nothing, and is the default with --once.
	Listen string `flag:"listen" type:"address" default:":8080"`
	// The port on 127.0.0.1 at which the leader answers the commands that have --release. It asks for no credentials,
	// so set it only in a Pod. 0 opens none.
	ReleasePort int `flag:"release-port" type:"0..65535" default:"0"`
	// Delete only while holding a Lease, so that replicas can stand by. Annotating the Lease gleaner/paused=true stops
	// all deletes.
	LeaderElect bool `flag:"leader-elect"`
	// The Lease's name. The default is gleaner, or gleaner-dry-run in a dry run.
	LeaseName string `flag:"leader-elect-resource-name" type:"name"`
	// The Lease's namespace. The default is the Pod's namespace, or the kubeconfig context's.
	LeaseNamespace string `flag:"leader-elect-resource-namespace" type:"namespace"`
	// How long a standby waits after the last renewal that it saw.
	LeaseDuration time.Duration `flag:"leader-elect-lease-duration" type:"period" default:"15s"`
	// How long the leader keeps working without a successful renewal.
	RenewDeadline time.Duration `flag:"leader-elect-renew-deadline" type:"period" default:"10s"`
	// How often the leader renews the Lease, and a standby tries to take it.
	RetryPeriod time.Duration `flag:"leader-elect-retry-period" type:"period" default:"2s"`
}

// rule is one item of the file's rules. None of its keys can widen the scope.
type rule struct {
	Name  string `yaml:"name" type:"text"`
	Match struct {
		Kinds             []string        `yaml:"kinds" type:"kinds"`
		Namespaces        []string        `yaml:"namespaces" type:"globs"`
		NamespaceSelector labels.Selector `yaml:"namespaceSelector" type:"selector"`
		Selector          labels.Selector `yaml:"selector" type:"selector"`
		Annotations       labels.Selector `yaml:"annotations" type:"annotations"`
	} `yaml:"match"`
	MaxAge         time.Duration   `yaml:"maxAge" flag:"max-age" type:"period"`
	ManagedMarkers []string        `yaml:"managedMarkers" flag:"managed-marker" type:"keys"`
	Keep           bool            `yaml:"keep" flag:"keep"`
	Settings       policy.Settings `yaml:",inline"`
}
