package main

import (
	"strings"
	"testing"
)

func FuzzFlags(f *testing.F) {
	names := []string{"namespace", "exclude-namespace", "kinds", "allow-owner", "managed-marker", "selector",
		"delete-rate", "delete-budget", "orphan-grace", "listen", "group-by"}
	for i, text := range []string{"a, B", "prod-[!0-9]*", "Jobs,svc", "CronJob.batch", "helm.sh/hook-", "a in (b)",
		"0.5", "1e3", "1d", "[::1]:80", "app"} {
		f.Add(uint8(i), text)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		name := names[int(which)%len(names)]
		c, err := load("--" + name + "=" + text)
		if err != nil {
			if !strings.Contains(err.Error(), "--"+name) {
				t.Errorf("the error does not name the flag: %v", err)
			}
			return
		}
		// Whatever is accepted must not widen the scope, or take a limit away.
		p := c.Policy
		if (name == "namespace" && len(p.Namespaces) == 0) || (name != "namespace" && p.CoversNamespace("kube-system")) ||
			len(p.Kinds) == 0 || p.OrphanGrace <= 0 || !(c.DeleteRate > 0) || !(c.DeleteBudget >= 1) {
			t.Errorf("--%s=%q gave %+v", name, text, c.Config)
		}
	})
}
