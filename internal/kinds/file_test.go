package kinds

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func entryFor(name, apiVersion, resource, more string) string {
	return fmt.Sprintf("kinds: [{name: %s, apiVersion: %s, kind: Run, resource: %s, succeeded: {condition: Done}, failed: {condition: Failed}, %s}]", name, apiVersion, resource, more)
}

// withNewBuiltin reads a user's file as a later release would, in which the kind "run" and its short name "rn" are built in.
func withNewBuiltin(t *testing.T, file string) (all Set, warnings string) {
	t.Helper()
	added, _, err := parse([]byte(entryFor("run", "example.com/v1", "runs", "minTTL: 1h, holds: [{cel: 'true', message: built in}]")))
	if err != nil {
		t.Fatal(err)
	}
	added[0].kind.Aliases = []string{"rn"}
	all, list, err := addToBuiltin([]byte(file), Builtin().With(added[0].kind))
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
		all, warnings := withNewBuiltin(t, entryFor(name, "example.com/v1", "runs", "minTTL: 2h, holds: [{cel: 'false', message: own}]"))
		for _, typed := range []string{name, "run", "rn", "runs.example.com"} {
			assertFinds(t, all, typed, name+" example.com/v1")
		}
		w := all[len(all)-1].Workload
		if len(w.MinTTLs) != 2 || len(w.Holds) != 2 || w.Holds[0].Message != "built in" || !strings.Contains(warnings, "takes the place of the built-in kind run") {
			t.Errorf("%s: got %+v, with the warnings %q", name, w, warnings)
		}
	}
}

func TestUsersNameWinsOverABuiltinName(t *testing.T) {
	for _, name := range []string{"rn", "run"} {
		all, warnings := withNewBuiltin(t, entryFor(name, "other.example/v1", "runs", ""))
		assertFinds(t, all, name, name+" other.example/v1")
		if !strings.Contains(warnings, "it now means this entry") {
			t.Errorf("%s: the warnings are %q", name, warnings)
		}
	}
}

func TestEntryForAnotherVersionOfABuiltinKindStandsBesideIt(t *testing.T) {
	all, _ := withNewBuiltin(t, entryFor("mine", "example.com/v2", "runs", ""))
	assertFinds(t, all, "mine", "mine example.com/v2")
	assertFinds(t, all, "run", "run example.com/v1")

	all, _ = withNewBuiltin(t, entryFor("run", "example.com/v2", "runs", ""))
	assertFinds(t, all, "run", "run example.com/v1", "run example.com/v2")
}

func TestFormThatNeverMatchesIsAcceptedWithAWarning(t *testing.T) {
	for _, test := range []string{"{condition: Succeeded=False}", "{field: status.conditions.0.status, values: [False]}"} {
		file := strings.Replace(entryFor("mine", "other.example/v1", "runs", "finishTime: status.at"), "{condition: Failed}", "\n"+test, 1)
		if _, warnings := withNewBuiltin(t, file); !strings.HasPrefix(warnings, "line 2, ") || !strings.Contains(warnings, "use cel") {
			t.Errorf("%s: the warnings are %q", test, warnings)
		}
	}
}

func TestOnlyEnabledKindsAreCompiled(t *testing.T) {
	all, _ := withNewBuiltin(t, entryFor("mine", "other.example/v1", "runs", "ownTTL: {cel: 'object.'}"))
	if err := all.Where(func(k *Kind) bool { return !k.FromFile }).Compile(); err != nil {
		t.Error(err)
	}
	if err := all.Compile(); err == nil {
		t.Error("the mistake was not reported")
	}
}
