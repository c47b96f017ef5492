package object

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"mvdan.cc/sh/v3/syntax"
)

// This file finds the commands that a container's script would run.

// maxParsed bounds the parser's stack, which grows with the nesting of a script.
const maxParsed = 16 << 10

var (
	// assignment matches whatever sets a variable.
	// The first two groups are NAME=VALUE, and the others a name that gets some other value.
	assignment = regexp.MustCompile(`(?:^|[\s;&|("'])([A-Za-z_]\w*)=([^\s;]*)|\b(\w+)\+=|\b(?:for|read)(?: +-\w+)* +(\w+)`)

	plainValue  = regexp.MustCompile(`^["']?([-\w.=,/]+)["']?$`)
	envVariable = regexp.MustCompile(`\$\((\w+)\)`)
	// commandEnd and looseWord split text that is no shell script, such as Python.
	commandEnd = regexp.MustCompile("[\n;|&<>#`]")
	looseWord  = regexp.MustCompile(`[^\s"'()\[\]\\,]+(?:,[^\s"'()\[\]\\,]+)*`)
	// joinLines takes out a backslash that continues a line, but not one that is itself escaped.
	joinLines = strings.NewReplacer(`\\`, `\\`, "\\\n", " ")
	// joinAllLines also takes out an escaped one. In double quotes it is unescaped, and then continues an inner script.
	joinAllLines = strings.NewReplacer("\\\\\n", " ", "\\\n", " ")
)

// variablesOf returns the container's literal environment, and what its script sets once to a plain value.
func variablesOf(c corev1.Container, script string) map[string]string {
	variables := map[string]string{}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			variables[variable.Name] = bounded(variable.Value)
		}
	}
	for _, match := range assignment.FindAllStringSubmatch(script, -1) {
		name, value := cmp.Or(match[1], match[3], match[4]), "$unknown"
		if _, isSet := variables[name]; !isSet && plainValue.MatchString(match[2]) {
			value = bounded(plainValue.FindStringSubmatch(match[2])[1])
		}
		variables[name] = value
	}
	return variables
}

// expand fills in variables as the kubelet and a shell would. One that is not known keeps its dollar sign.
func expand(text string, variables map[string]string) string {
	text = envVariable.ReplaceAllString(text, "$${$1}")
	return os.Expand(text, func(name string) string { return cmp.Or(variables[name], "$"+name) })
}

// commandsOf returns the words of each command of a script, and of the scripts that it passes on as text, as to sh -c.
func commandsOf(script string) (commands [][]string) {
	const maxDepth = 3
	for depth, texts := 0, []string{script}; len(texts) > 0; depth++ {
		var inner []string
		for _, text := range texts {
			if !strings.ContainsAny(text, " \t\n") {
				continue
			}
			if found, passedOn, ok := parseScript(text); ok && depth < maxDepth {
				commands, inner = append(commands, found...), append(inner, passedOn...)
				continue
			}
			for _, line := range commandEnd.Split(joinLines.Replace(text), -1) {
				commands = append(commands, looseWord.FindAllString(line, -1))
			}
		}
		texts = inner
	}
	return commands
}

// parseScript also returns each text that may itself be a script.
func parseScript(script string) (commands [][]string, passedOn []string, ok bool) {
	if len(script) > maxParsed {
		return nil, nil, false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, nil, false
	}
	passOn := func(word *syntax.Word) {
		parts := orZero(word).Parts
		passedOn = append(passedOn, slices.Compact([]string{textOf(parts, joinLines), textOf(parts, joinAllLines)})...)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			var words []string
			for _, word := range node.Args {
				words = append(words, textOf(word.Parts, joinLines))
			}
			if commands = append(commands, words); !onlyPrints(words) {
				for _, word := range node.Args {
					passOn(word)
				}
			}
		case *syntax.Assign:
			passOn(node.Value)
		case *syntax.Redirect:
			passOn(node.Hdoc)
		}
		return true
	})
	return commands, passedOn, true
}

// textOf takes the quotes off a word. What the shell would fill in becomes a variable.
func textOf(parts []syntax.WordPart, join *strings.Replacer) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(join.Replace(part.Value), `\`, ""))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(textOf(part.Parts, join))
		case *syntax.ParamExp:
			text.WriteString("$" + orZero(part.Param).Value)
		default:
			text.WriteString("$unknown")
		}
	}
	return text.String()
}

func onlyPrints(command []string) bool {
	return len(command) > 0 && (command[0] == "echo" || command[0] == "printf")
}
