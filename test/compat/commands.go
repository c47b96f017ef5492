package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// readCommands builds gleaner and asks the binary, so that the facts do not depend on how cmd/gleaner is written.
// A hidden command or flag is missing from the help, and therefore counts as removed.
func readCommands(ctx context.Context, source string) (facts, error) {
	folder, err := os.MkdirTemp("", "gleaner-compat-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	binary := filepath.Join(folder, "gleaner")
	if _, err := output(ctx, source, "go", "build", "-ldflags", "-s -w", "-o", binary, "./cmd/gleaner"); err != nil {
		return nil, err
	}
	found := facts{}
	return found, command{binary: binary}.addTo(ctx, found)
}

// command is gleaner itself if path is empty, and otherwise a subcommand, such as "completion bash".
type command struct {
	binary string
	path   []string
}

func (c command) call(ctx context.Context, args ...string) (string, error) {
	return output(ctx, filepath.Dir(c.binary), c.binary, args...)
}

// with returns the command's path followed by args.
func (c command) with(args ...string) []string { return slices.Concat(c.path, args) }

func (c command) String() string { return strings.TrimSpace("gleaner " + strings.Join(c.path, " ")) }

// addTo adds the facts of the command and of all its subcommands.
func (c command) addTo(ctx context.Context, found facts) error {
	text, err := c.call(ctx, c.with("--help")...)
	if err != nil {
		return err
	}
	found[c.String()] = ""
	page := parseHelp(text)
	for _, flag := range page.flags {
		if err := c.addFlag(ctx, found, flag); err != nil {
			return err
		}
	}
	for _, name := range page.subcommands {
		subcommand := command{binary: c.binary, path: c.with(name)}
		if err := subcommand.addTo(ctx, found); err != nil {
			return err
		}
	}
	return nil
}

func (c command) addFlag(ctx context.Context, found facts, flag helpFlag) error {
	subject := c.String() + " " + flag.name
	found[subject+" default"] = strconv.Quote(flag.defaultValue)
	if flag.shorthand != "" {
		found[subject+" shorthand"] = flag.shorthand
	}
	takesValue, err := c.takesValue(ctx, flag.name)
	if err != nil {
		return err
	}
	found[subject+" takes a value"] = strconv.FormatBool(takesValue)
	if !takesValue {
		return nil
	}
	choices, err := c.choices(ctx, flag.name)
	for _, choice := range choices {
		found[subject+" choice "+choice] = ""
	}
	return err
}

// takesValue asks the flag parser, because the help shows a placeholder even for a boolean flag whose
// description has a word in backquotes. With --help on the command line, the command itself never runs.
func (c command) takesValue(ctx context.Context, flag string) (bool, error) {
	_, err := c.call(ctx, c.with("--help", flag)...)
	if err != nil && strings.Contains(err.Error(), "flag needs an argument") {
		return true, nil
	}
	return false, err
}

// choices returns what shell completion offers for a flag. The help is no reliable source: the help
// lists the choices of --kinds in prose, and a placeholder such as duration|time names no choices.
func (c command) choices(ctx context.Context, flag string) ([]string, error) {
	text, err := c.call(ctx, slices.Concat([]string{"__completeNoDesc"}, c.with(flag, ""))...)
	if err != nil {
		return nil, err
	}
	// Cobra prints one choice a line, and then a last line with a directive for the shell.
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return lines[:len(lines)-1], nil
}
