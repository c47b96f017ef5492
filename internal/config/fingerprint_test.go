package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"gleaner/internal/config"
)

func fingerprint(t *testing.T, values string, args ...string) string {
	t.Helper()
	file, set := filepath.Join(t.TempDir(), "values.yaml"), pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := config.DaemonFlags(set)
	if err := os.WriteFile(file, []byte("dryRun: false\n"+values), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := set.Parse(append(args, "--config", file)); err != nil {
		t.Fatal(err)
	}
	c, err := flags.Load()
	if err != nil {
		t.Fatalf("%s %v: %v", values, args, err)
	}
	return c.Fingerprint()
}

func TestOnlyWhatCanChangeADeletionChangesTheFingerprint(t *testing.T) {
	changes := strings.Fields(`--kinds=job,pod,service --guard-kinds=pod --namespace=a --exclude-namespace=a
		--namespace-selector=a=b --selector=a=b --succeeded-ttl=0s --succeeded-ttl=never --failed-ttl=1h --orphan-grace=1m
		--keep-last=1 --keep-at-most=failed=1 --group-by=app --max-ttl=1d --notice=1h --missing-service-ttl=1h
		--evicted-pod-ttl=0s --stuck-ttl=1h --pod-ttl=0s --archive-outcomes=none --allow-owner=cronjob --managed-marker=a
		--managed-marker=app.kubernetes.io/managed-by=Helm- --link=a=job --link=a=pod --convention=spark --adopt
		--sidecar-ttl=1h --sidecar-container=envoy --superseded-ttl=1h --group-by=* --convention=janitor`)
	same := strings.Fields(`--archive=s3://elsewhere --archive-kept --archive-addressing=path --delete-rate=1
		--delete-budget=1 --change-hold=1h --workers=1 --history-retention=1h --archive-max-log=1KiB --events=all
		--log-format=json --log-level=debug --dry-run --succeeded-ttl=1d --kinds=Jobs,svc,po --tenant-reports`)
	of := func(arg string) string {
		args := []string{"--archive=s3://logs", arg}
		if !strings.HasPrefix(arg, "--kinds") {
			args = append(args, "--kinds=job,pod,service")
		}
		return fingerprint(t, "", args...)
	}
	seen := map[string]string{}
	for _, arg := range changes {
		if other := seen[of(arg)]; other != "" {
			t.Errorf("%s has the fingerprint of %s", arg, other)
		}
		seen[of(arg)] = arg
	}
	for _, arg := range same {
		if seen[of(arg)] != changes[0] {
			t.Errorf("%s counts as a change", arg)
		}
	}
	for _, s := range config.Settings() {
		isOfSetting := func(arg string) bool { return strings.HasPrefix(arg+"=", "--"+s.Flag+"=") }
		if s.Key != "" && !slices.ContainsFunc(slices.Concat(changes, same), isOfSetting) {
			t.Errorf("this test does not say whether --%s can change a deletion", s.Flag)
		}
	}
	if fingerprint(t, "") == fingerprint(t, "archive: s3://logs") {
		t.Error("to do without the archive is no change")
	}
}

func TestFingerprintOfRulesAndCustomKinds(t *testing.T) {
	const prod, ci = "{name: prod, match: {selector: tier=prod}, keep: true}", "{name: ci, succeededTTL: 1h}"
	const values = "rules: [" + prod + ", " + ci + `]
namespaces: [a, b]
kinds: [job, build]
customKinds: [{name: build, apiVersion: ci.example.com/v1, kind: Build, resource: builds, finishTime: status.end,
  succeeded: {field: status.phase, values: [Done]}, failed: {cel: "object.status.phase == 'Failed'"}, minTTL: 1h}]`
	base := fingerprint(t, values)
	for change, isChange := range map[[2]string]bool{
		{"tier=prod", "tier=prd"}: true, {"keep: true", "keep: false"}: true, {prod + ", " + ci, ci + ", " + prod}: true,
		{"succeededTTL: 1h", "succeededTTL: 2h"}: true, {"selector: tier", "namespaceSelector: tier"}: true,
		{"'Failed'", "'Error'"}: true, {"[Done]", "[Running]"}: true, {"status.end", "status.start"}: true,
		{"minTTL: 1h", "minTTL: 2h"}: true, {"[a, b]", "[a]"}: true,
		{"name: prod", "name: production"}: false, {"succeededTTL: 1h", "succeededTTL: 60m"}: false,
		{"[a, b]", "[B, a]"}: false, {"tier=prod", "tier = prod"}: false, {"customKinds", "# Ours.\n\ncustomKinds"}: false,
	} {
		if differs := fingerprint(t, strings.Replace(values, change[0], change[1], 1)) != base; differs != isChange {
			t.Errorf("from %q to %q: is that a change? Got %v", change[0], change[1], differs)
		}
	}
}
