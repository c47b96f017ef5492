package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

func init() { register(flagsPage) }

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+) +([A-Z].*)$`)
	usageLine   = regexp.MustCompile(`Usage:\n  (.*?)(?: \[flags\])?\n`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[-a-z]+(?: \S+)?)   +(.*?)(?: \(default (.*)\))?$`)
)

// flagsPage reads the help of the real program. Files register in the order of their names, so the settings' help has
// been written by now.
func flagsPage() ([]output, error) {
	dir, err := os.MkdirTemp("", "gleaner-generate-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	run := func(program string, args ...string) string {
		text, runErr := exec.CommandContext(context.Background(), program, args...).CombinedOutput()
		if runErr != nil && err == nil {
			err = fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), runErr, text)
		}
		return string(text)
	}
	binary := filepath.Join(dir, "gleaner")
	run("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./cmd/gleaner")

	root, described := run(binary, "--help"), map[string]bool{}
	text := "## Every command\n" + flagsTable(root, described)
	_, commands, _ := strings.Cut(root, "Available Commands:")
	for _, command := range commandLine.FindAllStringSubmatch(commands, -1) {
		help, _, _ := strings.Cut(run(binary, command[1], "--help"), "Global Flags:")
		if usage := usageLine.FindStringSubmatch(help); usage != nil && command[1] != "help" {
			text += "\n## " + code(strings.TrimSuffix(usage[1], " [command]")) + "\n\n" + command[2] + ".\n"
			text += flagsTable(help, described)
		}
	}
	return []output{{"docs/reference/flags.md", "flags", text}}, err
}

// flagsTable describes a flag that several commands take only under the first.
func flagsTable(help string, described map[string]bool) (text string) {
	rows, shared := [][]string{{"Flag", "Default", "Meaning"}}, []string(nil)
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		shorthand, flag, usage, byDefault := match[1], match[2], match[3], match[4]
		switch {
		case flag == "--help" || flag == "--version":
		case described[flag+usage]:
			shared = append(shared, strings.Fields(flag)[0])
		default:
			names := strings.TrimSuffix(code(flag)+", "+code(shorthand), ", ")
			rows, described[flag+usage] = append(rows, []string{names, code(byDefault), usage + "."}), true
		}
	}
	if len(rows) > 1 {
		text = "\n" + table(rows)
	}
	if len(shared) > 0 {
		text += "\nAs above: " + code(shared...) + ".\n"
	}
	return text
}
