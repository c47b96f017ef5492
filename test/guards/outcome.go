package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gleaner/test/guards/probe"
)

// event is a line that test2json writes.
type event struct{ Action, Test, Output string }

// outcome is what one run of a test binary did.
type outcome []event

func parseOutcome(lines string) (o outcome) {
	for line := range strings.Lines(lines) {
		var e event
		if json.Unmarshal([]byte(line), &e) != nil {
			e.Output = line
		}
		o = append(o, e)
	}
	return o
}

// ended reports whether the named test ended with the action, which is pass or fail.
func (o outcome) ended(name, action string) bool {
	for _, e := range o {
		if e.Test == name && e.Action == action {
			return true
		}
	}
	return false
}

// output returns what the named test and its subtests printed. An empty name stands for the whole run.
func (o outcome) output(name string) string {
	var text strings.Builder
	for _, e := range o {
		if name == "" || e.Test == name || strings.HasPrefix(e.Test, name+"/") {
			text.WriteString(e.Output)
		}
	}
	return text.String()
}

// failedAssertion returns the line with which the named test failed, or the reason why this run is no catch.
// Only the first failure counts, because the later ones may follow from it.
func (o outcome) failedAssertion(name string) (string, error) {
	for line := range strings.Lines(o.output("")) {
		// The time-out of a test binary is a panic too. A test prints the crash of a daemon that it started.
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return "", fmt.Errorf("it crashed: %s", line)
		}
	}
	if o.ended(name, "pass") {
		return "", errors.New("it passed")
	}
	if !o.ended(name, "fail") {
		return "", fmt.Errorf("it did not run to its end:\n%s", o.output(""))
	}
	for line := range strings.Lines(o.output(name)) {
		switch line = strings.TrimSpace(line); {
		case strings.Contains(line, probe.SetUp):
			return "", fmt.Errorf("it failed, but on no assertion: %s", line)
		case strings.Contains(line, probe.Assertion):
			return strings.Replace(line, probe.Assertion+" ", "", 1), nil
		}
	}
	return "", fmt.Errorf("it failed, but on no assertion:\n%s", o.output(name))
}
