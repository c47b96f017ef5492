package main

import (
	"regexp"
	"strconv"
	"strings"
)

// helpPage holds the parts of a command's help that scripts depend on.
type helpPage struct {
	subcommands []string
	flags       []helpFlag
}

type helpFlag struct {
	// name and shorthand include their dashes.
	name, shorthand string
	// defaultValue is empty for a zero value, such as 0 or false, because the help leaves those out.
	defaultValue string
}

var (
	// flagStart requires pflag's exact indent, so that a flag named in a description's second line does not match.
	flagStart     = regexp.MustCompile(`^  (?:(-\w), |    )(--\S+?)(?:[ \[]|$)`)
	defaultSuffix = regexp.MustCompile(`.*\(default (.*)\)$`)
)

// parseHelp reads a page in Cobra's default layout.
func parseHelp(text string) helpPage {
	// The text before the usage is free prose, which may look like any section.
	if start := strings.LastIndex(text, "\nUsage:\n"); start >= 0 {
		text = text[start:]
	}
	var page helpPage
	var section string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \n")
		switch {
		case line == "":
		case !strings.HasPrefix(line, " "):
			section = line
		case strings.HasSuffix(section, "Commands:"):
			page.subcommands = append(page.subcommands, strings.Fields(line)[0])
		case strings.HasSuffix(section, "Flags:"):
			page.addFlagLine(line)
		}
	}
	return page
}

// addFlagLine takes a line that starts a flag or continues a description. The default ends a flag's last line.
func (p *helpPage) addFlagLine(line string) {
	if match := flagStart.FindStringSubmatch(line); match != nil {
		p.flags = append(p.flags, helpFlag{shorthand: match[1], name: match[2]})
	}
	match := defaultSuffix.FindStringSubmatch(line)
	if match == nil || len(p.flags) == 0 {
		return
	}
	value := match[1]
	// pflag quotes the default only for its own string type, and a flag's Go type is free to change.
	if unquoted, err := strconv.Unquote(value); err == nil {
		value = unquoted
	}
	p.flags[len(p.flags)-1].defaultValue = value
}
