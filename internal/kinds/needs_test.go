package kinds

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNewCompanionNeedsOnlyItsEntry(t *testing.T) {
	template := companion(Kind{Kind: "PodTemplate"}, Companion{UsedBy: Set{Pod}})
	on := Features{Kinds: Set{template}}
	var permissions []string
	for _, need := range template.Needs(on) {
		if permission := fmt.Sprint(need.Kind.Resource, need.Verbs(false)); !slices.Contains(permissions, permission) {
			permissions = append(permissions, permission)
		}
	}
	want := []string{"podtemplates[list watch]", "namespaces[list watch]", "jobs[list watch get]", "pods[list watch]",
		"podtemplates[delete]", "podtemplates[get]"}
	if diff := cmp.Diff(want, permissions) +
		cmp.Diff([]string{"podtemplate", "namespace", "job", "pod"}, on.Watched().Names()); diff != "" {
		t.Error(diff)
	}
}

func TestParentsAndUsersAreListedAfterWhatTheyKeep(t *testing.T) {
	reversed := Builtin()
	slices.Reverse(reversed)
	for _, set := range []Set{Builtin(), reversed} {
		order := set.InListOrder(Features{Kinds: set})
		for _, pair := range [][2]*Kind{{EndpointSlice, Service}, {Service, Job}, {Role, RoleBinding}, {RoleBinding, Job},
			{PV, PVC}, {PVC, Job}, {Secret, Job}} {
			if slices.Index(order, pair[0]) > slices.Index(order, pair[1]) {
				t.Errorf("%s is listed after %s", pair[0].Name, pair[1].Name)
			}
		}
	}
}
