package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/kinds"
)

// target is the KIND/NAME and -n of the commands that are about one object.
type target struct {
	sourceFlags
	kind, name, namespace string
}

func (t *target) check(args, namespaces []string) error {
	var found bool
	t.kind, t.name, found = strings.Cut(strings.Join(args, "/"), "/")
	t.kind, t.name = strings.TrimSpace(t.kind), strings.TrimSpace(t.name)
	if !found || t.kind == "" || t.name == "" || strings.Contains(t.name, "/") {
		return errors.New("name one object as KIND/NAME, such as job/train")
	}
	// Only a Role's and a RoleBinding's name can hold a capital.
	if _, err := (kinds.Set{kinds.Role, kinds.RoleBinding}).Find(t.kind); err != nil {
		t.name = strings.ToLower(t.name)
	}
	switch len(namespaces) {
	case 0:
		// With no kubeconfig, the store can still be asked about the default namespace.
		t.namespace, _ = t.connection.namespace()
		if t.namespace == "" {
			t.namespace = "default"
		}
	case 1:
		t.namespace = namespaces[0]
	default:
		return errors.New("--namespace must name one namespace here")
	}
	return t.sourceFlags.check()
}

func (t *target) String() string { return t.kind + "/" + t.name + " -n " + t.namespace }

func (t *target) query(command *cobra.Command, topic admin.Topic, known kinds.Set) (response admin.Response, err error) {
	request := admin.Request{Topic: topic, Kinds: []string{t.kind}, Namespaces: []string{t.namespace}, Name: t.name}
	_, err = t.ask(command, known, request, func(r admin.Response) bool {
		response = r
		return true
	})
	return response, err
}
