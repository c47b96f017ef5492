package main

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func FuzzFlags(f *testing.F) {
	names := []string{"namespace", "exclude-namespace", "kinds", "allow-owner", "managed-marker", "selector", "delete-rate", "delete-budget", "orphan-grace", "listen", "group-by"}
	for i, text := range []string{"a, B", "prod-[!0-9]*", "Jobs,svc", "CronJob.batch", "helm.sh/hook-", "a in (b)", "0.5", "1e3", "1d", "[::1]:80", "app"} {
		f.Add(uint8(i), text)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		run, flags, name := &runFlags{}, pflag.NewFlagSet("run", pflag.ContinueOnError), names[int(which)%len(names)]
		run.register(flags)
		flags.SetOutput(io.Discard)
		if err := flags.Set(name, text); err != nil {
			if !strings.Contains(err.Error(), "--"+name) {
				t.Errorf("the error does not name the flag: %v", err)
			}
			return
		}
		if run.ruleFlags.check() != nil {
			return
		}
		// Whatever is accepted must not widen the scope, or take a limit away.
		if (name == "namespace" && len(run.rules.Namespaces) == 0) || (name != "namespace" && run.rules.CoversNamespace("kube-system")) ||
			len(run.rules.Kinds) == 0 || run.rules.OrphanGrace <= 0 || !(run.rate > 0) || !(run.budget >= 1) {
			t.Errorf("--%s=%q gave %+v", name, text, run.ruleFlags)
		}
	})
}
