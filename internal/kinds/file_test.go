package kinds

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func entryFor(name, apiVersion, more string) string {
	return fmt.Sprintf("kinds: [{name: %s, apiVersion: %s, kind: Run, resource: runs, succeeded: {condition: Done}, "+
		"failed: {condition: Failed}, %s}]", name, apiVersion, more)
}

// withNewBuiltin reads a user's file as a later release would, in which the kind "run" and its
// short name "rn" are built in.
func withNewBuiltin(t *testing.T, file string) (all Set, warnings string) {
	t.Helper()
	added, _, err := parseBytes([]byte(entryFor("run", "example.com/v1",
		"minTTL: 1h, holds: [{cel: 'true', message: built in}]")))
	if err != nil {
		t.Fatal(err)
	}
	added[0].kind.Aliases = []string{"rn"}
	own, list, err := parseBytes([]byte(file))
	if err == nil {
		all, list, err = addToBuiltin(own, list, Builtin().With(added[0].kind))
	}
	if err != nil {
		t.Fatal(err)
	}
	return all, strings.Join(list, "\n")
}

func assertFinds(t *testing.T, all Set, typed string, want ...string) {
	t.Helper()
	found, _ := all.Find(typed)
	var got []string
	for _, k := range found {
		got = append(got, k.Name+" "+k.APIVersion())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("--kinds=%s: %s", typed, diff)
	}
}

func TestEntryTakesThePlaceOfABuiltinKindAndKeepsItsHoldsAndMinTTL(t *testing.T) {
	for _, name := range []string{"run", "mine"} {
		all, warnings := withNewBuiltin(t,
			entryFor(name, "example.com/v1", "minTTL: 2h, holds: [{cel: 'false', message: own}]"))
		for _, typed := range []string{name, "run", "rn", "runs.example.com"} {
			assertFinds(t, all, typed, name+" example.com/v1")
		}
		w := all[len(all)-1].Workload
		if len(w.MinTTLs) != 2 || len(w.Holds) != 2 || w.Holds[0].Message != "built in" ||
			!strings.Contains(warnings, "takes the place of the built-in kind run") {
			t.Errorf("%s: got %+v, with the warnings %q", name, w, warnings)
		}
	}
}

func TestUsersNameWinsOverABuiltinName(t *testing.T) {
	for _, name := range []string{"rn", "run"} {
		all, warnings := withNewBuiltin(t, entryFor(name, "other.example/v1", ""))
		assertFinds(t, all, name, name+" other.example/v1")
		if !strings.Contains(warnings, "it now means this entry") {
			t.Errorf("%s: the warnings are %q", name, warnings)
		}
	}
}

func TestEntryForAnotherVersionOfABuiltinKindStandsBesideIt(t *testing.T) {
	all, _ := withNewBuiltin(t, entryFor("mine", "example.com/v2", ""))
	assertFinds(t, all, "mine", "mine example.com/v2")
	assertFinds(t, all, "run", "run example.com/v1")

	all, _ = withNewBuiltin(t, strings.Replace(entryFor("jobset", "jobset.x-k8s.io/v1", ""), "runs", "jobsets", 1))
	assertFinds(t, all, "jobset", "jobset jobset.x-k8s.io/v1alpha2", "jobset jobset.x-k8s.io/v1")
}

func TestUpgradeTurnsOnNoVersionThatAFileDidNotName(t *testing.T) {
	all, _ := withNewBuiltin(t, entryFor("run", "example.com/v2", ""))
	assertFinds(t, all, "run", "run example.com/v2")
}

func TestFormThatNeverMatchesIsAcceptedWithAWarning(t *testing.T) {
	for _, test := range []string{"{condition: Succeeded=False}", "{field: status.conditions.0.status, values: [False]}"} {
		file := strings.Replace(entryFor("mine", "other.example/v1", "finishTime: status.at"), "{condition: Failed}",
			"\n"+test, 1)
		if _, warnings := withNewBuiltin(t, file); !strings.HasPrefix(warnings, "line 2, ") ||
			!strings.Contains(warnings, "use cel") {
			t.Errorf("%s: the warnings are %q", test, warnings)
		}
	}
}

func TestOnlyEnabledKindsAreCompiled(t *testing.T) {
	all, _ := withNewBuiltin(t, entryFor("mine", "other.example/v1", "ownTTL: {cel: 'object.'}"))
	if err := all.Where(func(k *Kind) bool { return !k.FromFile }).Compile(); err != nil {
		t.Error(err)
	}
	if err := all.Compile(); err == nil {
		t.Error("the mistake was not reported")
	}
}

func TestUnquotedNegationIsRefused(t *testing.T) {
	for _, value := range []string{"!a b", "! has(object.status)", "&a ! has(object.status)"} {
		file := "\ufeff# é\r\n" + entryFor("mine", "other.example/v1", "holds: [{message: é, cel: "+value+"}]")
		if _, _, err := parseBytes([]byte(file)); err == nil || !strings.Contains(err.Error(), "put the value in quotes") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestFilePastALimitIsRefused(t *testing.T) {
	var many strings.Builder
	for i := range 7500 {
		fmt.Fprintf(&many, "- {name: k%d, apiVersion: a%[1]d.b/v1, kind: K, resource: ks, succeeded: {condition: A}, "+
			"failed: {condition: B}}\n", i)
	}
	for file, want := range map[string]string{
		"kinds:\n" + many.String(): "more than 500 entries",
		"kinds: [&a [" + strings.Repeat("x,", 5000) + "]" + strings.Repeat(", *a", 5000) + "]": "larger than 4 MiB",
		"kinds: &a [*a]": "larger than 4 MiB",
	} {
		if _, _, err := parseBytes([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v", file, err)
		}
	}
}

func TestCompanionThatRunsPodsOrHoldsDataNeedsAParentThatWasSeen(t *testing.T) {
	for apiVersion, want := range map[string]bool{"apps/v1": true, "snapshot.storage.k8s.io/v1": true,
		"gateway.networking.k8s.io/v1": false} {
		added, _, err := parseBytes([]byte("kinds: [{name: thing, apiVersion: " + apiVersion +
			", kind: Thing, resource: things, companion: true}]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := added[0].kind.Companion.HoldsData; got != want {
			t.Errorf("%s: HoldsData is %v", apiVersion, got)
		}
	}
}
