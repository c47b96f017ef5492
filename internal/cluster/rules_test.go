package cluster

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestRuleGrantsOnlyWhatRBACWouldAllow(t *testing.T) {
	log := Permission{Verb: "get", Resource: schema.GroupResource{Resource: "pods/log"}}
	lease := Permission{Verb: "get", Resource: schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}}
	ownLease := lease
	ownLease.Name = "gleaner"
	for _, test := range []struct {
		verb, group, resource string
		names                 []string
		permission            Permission
		want                  bool
	}{
		{"*", "*", "*", nil, log, true},
		{"get", "", "pods/log", nil, log, true},
		{"get", "", "*/log", nil, log, true},
		{"get", "", "pods", nil, log, false},
		{"list", "", "pods/log", nil, log, false},
		{"get", "", "leases", nil, lease, false},
		{"get", "*", "*/", nil, lease, false},
		{"get", "*", "leases", nil, ownLease, true},
		{"get", "*", "leases", []string{"gleaner"}, ownLease, true},
		{"get", "*", "leases", []string{"gleaner"}, lease, false},
		{"get", "*", "leases", []string{"*"}, ownLease, false},
	} {
		rule := authorizationv1.ResourceRule{
			Verbs: []string{test.verb}, APIGroups: []string{test.group}, Resources: []string{test.resource},
			ResourceNames: test.names,
		}
		if got := test.permission.isGrantedBy(rule); got != test.want {
			t.Errorf("%+v grants %v: %v", rule, test.permission, got)
		}
	}
}
