package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"

	"gleaner/internal/kinds"
	"gleaner/store"
)

// applyOrder puts an object after those that it refers to. The API server refuses a RoleBinding whose Role is missing,
// unless the user may bind any role. A NetworkPolicy comes before the Service and the Ingress that it protects. The
// kinds of a kind file come last.
var applyOrder = []string{
	kinds.Namespace.Name, kinds.PV.Name, kinds.ServiceAccount.Name, kinds.Role.Name, kinds.RoleBinding.Name,
	kinds.ConfigMap.Name, "networkpolicy", "poddisruptionbudget", kinds.Service.Name, kinds.Ingress.Name,
}

// Restoration divides a part of the history into what can be given back and what cannot. It holds the manifests in
// memory, because kubectl would apply a List that an error had cut short, even in the middle of an object.
type Restoration struct {
	objects []restoredObject
	losses  []loss
	// unusedRules were asked for, but have no deletion. usedRules are all that have one.
	unusedRules, usedRules []string
}

type restoredObject struct {
	store.Ref
	manifest json.RawMessage
}

// NewRestoration takes deletions, oldest first. If rules is not empty, only the deletions under those rules count.
func NewRestoration(deletions []store.Deletion, rules []string) (*Restoration, error) {
	r := &Restoration{}
	isWanted := func(d store.Deletion) bool { return len(rules) == 0 || slices.Contains(rules, d.Rule) }
	latest := map[store.Ref]int{}
	for i, d := range deletions {
		latest[identity(d.Ref)] = i
		if d.Rule != "" && !slices.Contains(r.usedRules, d.Rule) {
			r.usedRules = append(r.usedRules, d.Rule)
		}
	}
	r.unusedRules = slices.DeleteFunc(slices.Clone(rules), func(s string) bool { return slices.Contains(r.usedRules, s) })
	archives := archivesByDelete(deletions)
	for i, d := range deletions {
		last := latest[identity(d.Ref)]
		switch {
		case !isWanted(d):
		case d.Manifest == nil && (i == last || deletions[last].Manifest == nil):
			// Two runs of one name are two losses, each with its own archive.
			r.losses = append(r.losses, newLoss(d, archives))
		case i == last:
			manifest, err := forApply(d.Manifest)
			if err != nil {
				return nil, fmt.Errorf("the stored manifest of %s/%s -n %s: %w", d.Kind, d.Name, d.Namespace, err)
			}
			r.objects = append(r.objects, restoredObject{d.Ref, manifest})
		case !isWanted(deletions[last]):
			r.losses = append(r.losses, loss{Ref: d.Ref, why: "it came back, and its latest deletion was not under --rule"})
		}
	}
	slices.SortFunc(r.objects, func(a, b restoredObject) int {
		return cmp.Or(cmp.Compare(applyRank(a.Kind), applyRank(b.Kind)), compareRefs(a.Ref, b.Ref))
	})
	return r, nil
}

// identity drops the namespace under which the history files a PersistentVolume, which is that of its claim.
func identity(ref store.Ref) store.Ref {
	if ref.Kind == kinds.PV.Name {
		ref.Namespace = ""
	}
	return ref
}

func applyRank(kind string) int {
	if rank := slices.Index(applyOrder, kind); rank >= 0 {
		return rank
	}
	return len(applyOrder)
}

func compareRefs(a, b store.Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// isTooLargeToApply reports whether the copy that kubectl apply keeps in an annotation would exceed their limit.
func (o restoredObject) isTooLargeToApply() bool {
	const roomForKeys = 128
	return len(o.manifest)+roomForKeys > validation.TotalAnnotationSizeLimitB
}

// WriteList writes what can be given back as one List. format is yaml or json.
func (r *Restoration) WriteList(out io.Writer, format string) (err error) {
	manifests := func(yield func(json.RawMessage) bool) {
		for _, o := range r.objects {
			if !yield(o.manifest) {
				return
			}
		}
	}
	w := bufio.NewWriter(out)
	if format == "json" {
		err = jsonList(w, "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [", manifests)
		_, _ = w.WriteString(jsonEnd)
	} else {
		_, _ = w.WriteString("apiVersion: v1\nkind: List\n")
		err = yamlList(w, "items", manifests)
	}
	return cmp.Or(err, w.Flush())
}
