package main

import (
	"strings"

	"gleaner/internal/kinds"
)

func init() { register(kindTables) }

func kindTables() ([]output, error) {
	workloads := [][]string{{"Kind", "Short names", "API version", "Succeeded", "Failed"}}
	companions := [][]string{{"Kind", "Stays while it is used by", "Restorable"}}
	for _, k := range kinds.Builtin() {
		if w := k.Workload; w != nil {
			workloads = append(workloads, []string{
				code(k.Name), code(k.Aliases...), code(k.APIVersion()), describeTest(w.Succeeded), describeTest(w.Failed),
			})
		}
		if k.Companion != nil {
			restorable := "Yes"
			if !k.Restorable() {
				restorable = "No: " + k.NotRestorable
			}
			companions = append(companions, []string{code(k.Name), describeUsers(k), restorable})
		}
	}
	const page = "docs/reference/kinds.md"
	return []output{{page, "workloads", table(workloads)}, {page, "companions", table(companions)}}, nil
}

func describeTest(test kinds.Test) string {
	text := code(test.Condition)
	if test.Field != nil {
		text = code(test.Field.String()) + " is " + code(test.Values...)
	}
	if test.CEL != nil {
		text = code(test.CEL.Source)
	}
	if test.OnlyIf != nil {
		text += " and " + describeTest(*test.OnlyIf)
	}
	return text
}

func describeUsers(k *kinds.Kind) string {
	var users []string
	for _, user := range (kinds.Features{Guards: kinds.DefaultGuards()}).UsersOf(k) {
		users = append(users, user.Kind)
	}
	text := strings.Join(users, ", ")
	switch c := k.Companion; {
	case c.RoutesToServices:
		return "A backend Service that has an endpoint"
	case c.SelectsPods:
		return text + ", if its selector matches the Pod or the Pod template"
	case c.UsedThrough != nil:
		return text + ", through its " + c.UsedThrough.Kind
	}
	return text
}
