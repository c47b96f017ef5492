package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestStrictCheckFindsOnlyRulesThatAreHiddenForCertain(t *testing.T) {
	for _, c := range []struct {
		// matches are those of the rules, in order, of which the last may be hidden.
		matches  []string
		isHidden bool
	}{
		{[]string{"", "kinds: [job]"}, true},
		{[]string{"kinds: [job]", ""}, false},
		{[]string{"kinds: [jobs, svc]", "kinds: [job], selector: a"}, true},
		{[]string{"kinds: [job]", "kinds: [job, svc]"}, false},
		{[]string{"kinds: [job]", "kinds: [svc]", "kinds: [job, svc]"}, true},
		{[]string{"namespaces: ['*']", ""}, true},
		{[]string{"namespaces: [ci-*]", "namespaces: [ci-a, ci-b-*, 'ci-[ab]']"}, true},
		{[]string{"namespaces: [ci-*]", "namespaces: [ci-a, prod]"}, false},
		{[]string{"namespaces: ['ci-?']", "namespaces: [ci-*]"}, false},
		{[]string{"namespaces: ['*a*']", "namespaces: ['[ab]']"}, false},
		{[]string{"selector: tier", "selector: 'tier=prod,team=a'"}, true},
		{[]string{"selector: 'tier in (a,b)'", "selector: tier=a"}, true},
		{[]string{"selector: tier=a", "selector: 'tier in (a,b)'"}, false},
		{[]string{"selector: tier!=a", "selector: '!tier'"}, true},
		{[]string{"selector: tier!=a", "selector: 'tier notin (a,b)'"}, true},
		{[]string{"selector: 'tier notin (a,b)'", "selector: tier!=a"}, false},
		{[]string{"selector: tier", "selector: tier!=a"}, false},
		{[]string{"selector: tier=a", "namespaceSelector: tier=a"}, false},
		{[]string{"namespaceSelector: tier=a", "namespaceSelector: tier==a"}, true},
	} {
		text := "rules:\n"
		for i, match := range c.matches {
			text += strings.Replace(fmt.Sprintf("- {name: r%d, match: {%s}}\n", i, match), ", match: {}", "", 1)
		}
		path, want := writeFile(t, text), map[bool]int{true: 3}[c.isHidden]
		output, code := call(t, "check", "--strict", "--config", path)
		if code != want || strings.Contains(output, "is hidden") != c.isHidden || !strings.Contains(output, "accepts") {
			t.Errorf("%q: exit %d: %s", c.matches, code, output)
		}
		if output, code := call(t, "check", "--config", path); code != 0 {
			t.Errorf("%q without --strict: exit %d: %s", c.matches, code, output)
		}
	}
}

func TestStrictAndExitCodeLeaveOtherErrorsTheirCodes(t *testing.T) {
	warns := writeFile(t, "archiveKept: true")
	for want, args := range map[int][]string{
		1: {"plan", "--strict", "--exit-code", "--config", warns, "--diff", warns},
		2: {"plan", "--exit-code", "--config", warns},
		3: {"check", "--strict", "--config", warns},
	} {
		if output, code := call(t, args...); code != want {
			t.Errorf("%v: exit %d: %s", args, code, output)
		}
	}
}
