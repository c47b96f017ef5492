package object

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/kinds"
)

const managerPrefix = "manager:"

// Marker is a managed marker: a sign that a deployment tool would create an object again. Its letter case is ignored.
type Marker struct {
	// Key is the key of a label or annotation. If Value is not empty, the label or annotation must also have that value.
	Key, Value string
	// Manager is the start of a field manager's name. It is set in place of Key.
	Manager string
	// OfOperator marks the signs that count only on a Job, or a kind that only expires, without an owner.
	// Manager is then the whole name of a field manager or, after an asterisk, the end of that name.
	OfOperator bool
}

// MarkerSet says which managed markers count.
type MarkerSet struct {
	Markers []Marker
	// ExemptMarkers are the values and names that do not count, although an operator's marker covers them.
	ExemptMarkers []Marker
}

// Tool is a deployment tool, with the markers that it leaves.
type Tool struct {
	Name    string
	Markers []Marker
}

// Tools lists the tools whose markers count by default.
func Tools() []Tool {
	return []Tool{
		{"Argo CD", []Marker{
			{Key: "argocd.argoproj.io/tracking-id"}, {Key: "argocd.argoproj.io/hook"},
			{Key: "argocd.argoproj.io/instance"}, {Key: kinds.InstanceLabel},
		}},
		{"Helm", []Marker{{Key: "helm.sh/hook"}, {Key: "meta.helm.sh/release-name"}}},
		{"Flux", []Marker{
			{Key: "kustomize.toolkit.fluxcd.io/name"}, {Key: "helm.toolkit.fluxcd.io/name"},
			{Key: "resourceset.fluxcd.controlplane.io/name"},
		}},
		{"Config Sync and kpt", []Marker{{Key: "configmanagement.gke.io/managed"}, {Key: "config.k8s.io/owning-inventory"}}},
		{"Crossplane's provider-kubernetes", []Marker{{Manager: "provider-kubernetes/"}}},
		{"kapp", []Marker{{Key: "kapp.k14s.io/app"}, {Key: "kapp.k14s.io/identity"}}},
		{"Karmada", []Marker{{Key: "karmada.io/managed"}}},
		{"Kluctl", []Marker{{Key: "kluctl.io/discriminator"}}},
		{"kubectl's ApplySets", []Marker{{Key: "applyset.kubernetes.io/part-of"}}},
		{"KubeVela", []Marker{{Key: "app.oam.dev/name"}}},
		{"MultiKueue", []Marker{{Key: "kueue.x-k8s.io/multikueue-origin"}}},
		{"OpenChoreo", []Marker{{Key: "openchoreo.dev/managed-by"}}},
		{"Pulumi", []Marker{
			{Key: "app.kubernetes.io/managed-by", Value: "pulumi"},
			{Manager: "pulumi-kubernetes"}, {Manager: "pulumi-resource-kubernetes"},
		}},
		{"Rancher", []Marker{{Key: "objectset.rio.cattle.io/hash"}}},
		{"Sveltos", []Marker{{Key: "projectsveltos.io/hash"}, {Key: "projectsveltos.io/owner-name"}}},
		{"Tanka", []Marker{{Key: "tanka.dev/environment"}}},
		{"Terraform", []Marker{{Manager: "HashiCorp"}, {Manager: "Terraform"}}},
		{"vcluster", []Marker{{Key: "vcluster.loft.sh/managed-by"}}},
		{"Any program that applies on the server", []Marker{{Key: ServerSideApply}}},
		{"Any operator, on a Job or a kind that only expires, if it has no owner", []Marker{
			{Key: "app.kubernetes.io/managed-by", OfOperator: true}, {Manager: "manager", OfOperator: true},
			{Manager: "*operator", OfOperator: true}, {Manager: "*controller", OfOperator: true},
		}},
	}
}

// DefaultMarkers returns the markers of all Tools.
func DefaultMarkers() (markers []Marker) {
	for _, tool := range Tools() {
		markers = append(markers, tool.Markers...)
	}
	return markers
}

// ParseMarker reads KEY, KEY=VALUE or manager:PREFIX.
func ParseMarker(text string) (Marker, error) {
	if hasPrefixFold(text, managerPrefix) {
		if prefix := strings.TrimSpace(text[len(managerPrefix):]); prefix != "" {
			return Marker{Manager: prefix}, nil
		}
	}
	key, value, hasValue := strings.Cut(text, "=")
	m := Marker{Key: strings.ToLower(strings.TrimSpace(key)), Value: strings.TrimSpace(value)}
	if len(validation.IsQualifiedName(m.Key)) > 0 || (hasValue && (m.Value == "" || m.Value[0] == '=')) {
		return m, errors.New("give KEY, KEY=VALUE or manager:PREFIX, such as example.com/managed")
	}
	return m, nil
}

// String returns the marker as --managed-marker takes it.
func (m Marker) String() string {
	switch {
	case m.Manager != "":
		return managerPrefix + m.Manager
	case m.Value != "":
		return m.Key + "=" + m.Value
	}
	return m.Key
}

// Equal reports whether two markers are written alike.
func (m Marker) Equal(other Marker) bool { return strings.EqualFold(m.String(), other.String()) }

// Covers reports whether other is one of the many values or names that an operator's marker stands for.
func (m Marker) Covers(other Marker) bool {
	if suffix, isPattern := strings.CutPrefix(m.Manager, "*"); isPattern {
		return m.OfOperator && strings.HasSuffix(strings.ToLower(other.Manager), suffix)
	}
	return m.OfOperator && strings.EqualFold(m.Key, other.Key) && strings.EqualFold(m.Manager, other.Manager)
}

// MarkerDetail says more about an object's managed marker. At most one of its fields is set.
type MarkerDetail struct {
	// Applier is the field manager, if the marker is ServerSideApply.
	Applier string
	// Convention names a convention that is off, and under which the marker would not count.
	Convention string
}

// managedMarker returns the first marker that the object carries, as --managed-marker would exempt it, or "".
// A marker that a convention could lift comes last, because that would not help while there is another.
func (r *Reader) managedMarker(kind *kinds.Kind, meta metav1.Object) (marker string, detail MarkerDetail) {
	for _, m := range r.Markers {
		if m.OfOperator || !m.isOn(meta) {
			continue
		}
		switch convention := m.launchersConvention(kind, meta); {
		case convention == nil:
			return m.String(), MarkerDetail{}
		case marker == "" && !slices.Contains(r.Conventions, convention):
			marker, detail = m.String(), MarkerDetail{Convention: convention.Name}
		}
	}
	if applier := r.applier(kind, meta); applier != "" && slices.Contains(r.Markers, Marker{Key: ServerSideApply}) {
		return ServerSideApply, MarkerDetail{Applier: applier}
	}
	if sign := r.operatorsMarker(kind, meta); sign != "" {
		return sign, MarkerDetail{}
	}
	return marker, detail
}

func (r *Reader) operatorsMarker(kind *kinds.Kind, meta metav1.Object) string {
	if (kind != kinds.Job && kind.Category != kinds.ExpiryCategory) || len(meta.GetOwnerReferences()) > 0 {
		return ""
	}
	for _, m := range r.Markers {
		for _, found := range m.signsOfAnOperator(kind, meta) {
			if !slices.ContainsFunc(r.ExemptMarkers, found.Equal) {
				return intern(bounded(found.String()))
			}
		}
	}
	return ""
}

// signsOfAnOperator returns what an operator's marker matches on an object.
func (m Marker) signsOfAnOperator(kind *kinds.Kind, meta metav1.Object) (signs []Marker) {
	switch {
	case !m.OfOperator:
	case m.Key != "":
		for _, value := range markValues(meta, m.Key) {
			signs = append(signs, Marker{Key: m.Key, Value: strings.TrimSpace(value)})
		}
	default:
		for _, entry := range meta.GetManagedFields() {
			// A queue such as Kueue only changes suspend and where the Pods run. Whoever created the Job wrote its containers.
			// On any other kind a marker only holds off maxAge, so it is safe to count every writer.
			sign := Marker{Manager: entry.Manager}
			if m.Covers(sign) && (wroteContainers(entry) || (kind != kinds.Job && !wroteOnlyStatus(entry))) {
				signs = append(signs, sign)
			}
		}
	}
	return signs
}

func (m Marker) isOn(meta metav1.Object) bool {
	if m.Manager != "" {
		return slices.ContainsFunc(meta.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return hasPrefixFold(entry.Manager, m.Manager) && !wroteOnlyStatus(entry)
		})
	}
	return slices.ContainsFunc(markValues(meta, m.Key), func(value string) bool {
		return m.Value == "" || strings.EqualFold(strings.TrimSpace(value), m.Value)
	})
}

// launchersConvention returns the convention by which a launcher has set the marker, and not a deployment tool, or nil.
func (m Marker) launchersConvention(kind *kinds.Kind, meta metav1.Object) *kinds.Convention {
	if m.Key != "" && isCopiedByTekton(kind, meta, m.Key) {
		return kinds.Tekton
	}
	if m != (Marker{Key: kinds.InstanceLabel}) || labels.Set(meta.GetAnnotations()).Has(m.Key) {
		return nil
	}
	for _, c := range kinds.Conventions() {
		if c.OwnsInstanceLabel != nil && c.OwnsInstanceLabel(meta.GetLabels()) {
			return c
		}
	}
	return nil
}

func wroteContainers(entry metav1.ManagedFieldsEntry) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:containers"`))
}

// wroteOnlyStatus also reads the fields, because a CRD need not have a status subresource.
func wroteOnlyStatus(entry metav1.ManagedFieldsEntry) bool {
	var fields map[string]json.RawMessage
	return entry.Subresource == "status" || (entry.FieldsV1 != nil &&
		json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && len(fields) == 1 && fields["f:status"] != nil)
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}
