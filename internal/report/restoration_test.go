package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"gleaner/internal/policy"
	"gleaner/store"
)

var incident = time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC)

// deleted has a manifest, with the label version, unless version is empty.
func deleted(kind, namespace, name, rule, version string) store.Deletion {
	d := store.Deletion{At: incident}
	d.Kind, d.Namespace, d.Name, d.Rule = kind, namespace, name, rule
	if version != "" {
		d.Manifest = fmt.Appendf(nil, `{"apiVersion":"v1","kind":%q,"metadata":{"name":%q,"labels":{"version":%q}}}`,
			kind, name, version)
	}
	return d
}

// restoreAll returns the List's items as "KIND/NAME VERSION", and the notes.
func restoreAll(t *testing.T, deletions []store.Deletion, rules ...string) (items []string, notes string) {
	t.Helper()
	r, err := NewRestoration(deletions, rules)
	if err != nil {
		t.Fatal(err)
	}
	var lists [2]struct {
		APIVersion, Kind string
		Items            []unstructured.Unstructured
	}
	for i, format := range []string{"yaml", "json"} {
		var text strings.Builder
		if err := r.WriteList(&text, format); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal([]byte(text.String()), &lists[i]); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(lists[0], lists[1]); diff != "" || lists[0].Kind != "List" || lists[0].APIVersion != "v1" {
		t.Errorf("the YAML is %+v, and the JSON differs by %s", lists[0], diff)
	}
	for _, o := range lists[0].Items {
		items = append(items, o.GetKind()+"/"+o.GetName()+" "+o.GetLabels()["version"])
	}
	var text strings.Builder
	if err := r.WriteNotes(&text, incident, incident); err != nil {
		t.Fatal(err)
	}
	return items, text.String()
}

func assertNotes(t *testing.T, notes string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(notes, want) {
			t.Errorf("want %q in:\n%s", want, notes)
		}
	}
}

func TestListHoldsEachNamesLatestDeletionInAnOrderThatApplies(t *testing.T) {
	withOwner := deleted("configmap", "a", "owned-later", "", "")
	withOwner.Reason = string(policy.WithOwner)
	items, notes := restoreAll(t, []store.Deletion{
		deleted("widget", "a", "w", "", "1"), deleted("ingress", "a", "i", "", "1"), deleted("service", "a", "s", "", "1"),
		deleted("service", "b", "s", "", "2"), deleted("service", "a", "s", "", "3"),
		deleted("rolebinding", "a", "b", "", "1"), deleted("role", "a", "r", "", "1"),
		deleted("persistentvolume", "a", "v", "", "1"), deleted("persistentvolume", "b", "v", "", "2"),
		deleted("configmap", "a", "owned-later", "", "1"), withOwner,
	})
	want := []string{
		"persistentvolume/v 2", "role/r 1", "rolebinding/b 1", "service/s 3", "service/s 2", "ingress/i 1", "widget/w 1",
	}
	if diff := cmp.Diff(want, items); diff != "" {
		t.Error(diff)
	}
	assertNotes(t, notes, "2 service", "Cannot restore 1 configmap: "+WentWithOwner+".\n  a/owned-later\n")
}

func TestRuleNeverGivesBackAnOlderManifest(t *testing.T) {
	items, notes := restoreAll(t, []store.Deletion{
		deleted("service", "a", "wanted", "ci", "1"), deleted("service", "a", "other", "", "1"),
		deleted("service", "a", "again", "ci", "1"), deleted("service", "a", "again", "ml", "2"),
	}, "ci", "typo")
	if diff := cmp.Diff([]string{"service/wanted 1"}, items); diff != "" {
		t.Error(diff)
	}
	assertNotes(t, notes, "not under --rule.\n  a/again\n", `the rule "typo". Rules that have some: ci, ml.`)
}

func TestNotesOnTenThousandJobsFitOnAScreen(t *testing.T) {
	deletions := []store.Deletion{deleted("secret", "a", "\x1b[2J", "", "")}
	for n := range 10000 {
		d := deleted("job", fmt.Sprint("team-", n%300), fmt.Sprint("run-", n), "", "")
		d.At = incident.Add(time.Duration(n))
		if n < 9000 {
			d.Archive = "s3://logs/gleaner/" + d.Namespace + "/job/" + d.Name + "/"
		}
		deletions = append(deletions, d)
	}
	child := deleted("job", "team-0", "child", "", "")
	child.Reason = string(policy.WithOwner)
	items, notes := restoreAll(t, append(deletions, child))
	if len(items) > 0 || strings.Count(notes, "\n") > 20 || strings.Contains(notes, "\x1b") {
		t.Errorf("got %v, and:\n%s", items, notes)
	}
	assertNotes(t, notes, "The List is empty: nothing can be restored", "Cannot restore 10,001 job: a workload would",
		"team-0/child: archived at s3://logs/gleaner/team-0/job/run-0/\n",
		"and 9,996 more, of which 8,996 are archived under s3://logs/gleaner/\n", "1 secret: a Secret is never read")
}

func TestNotesNameWhatAPlainApplyWouldRefuse(t *testing.T) {
	_, notes := restoreAll(t, []store.Deletion{
		deleted("configmap", "a", "fits", "", strings.Repeat("x", 250<<10)),
		deleted("configmap", "a", "large", "", strings.Repeat("x", 256<<10)),
	})
	assertNotes(t, notes, "because 1 would be too large for a plain apply, such as configmap/large -n a.")
}
