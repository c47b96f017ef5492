package yamlfile

import (
	"fmt"
	"regexp"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// This file names the characters that come with text which is pasted from a web page or a chat. The YAML library's own
// message names none of them, and often gives an earlier line.

// YAML takes these for letters, so they can change what a file means without making it invalid.
const invisible = `[^\P{Zs} ]|\p{Cf}`

var (
	suspectInValidFile = regexp.MustCompile(invisible)
	// \x{FFFD} also matches a byte that is not UTF-8.
	suspectInBrokenFile = regexp.MustCompile(
		invisible + `|[^\P{Cc}\r\n\x{85}]|\x{FFFD}|(?m:^ *(?:` + "```" + `|~~~)[^\r\n]*)`)
)

// findStray returns an error if the text would be read differently without one of the suspects. So those in comments
// and in quotes are allowed.
func findStray(text string, suspects *regexp.Regexp) error {
	found := suspects.FindAllStringIndex(text, -1)
	if found == nil {
		return nil
	}
	clean := func(text string) string {
		return suspects.ReplaceAllStringFunc(text, func(suspect string) string {
			if r, _ := utf8.DecodeRuneInString(suspect); r != ' ' && unicode.IsSpace(r) {
				return " "
			}
			return ""
		})
	}
	meant := outline(clean(text), clean)
	isMisreadUpTo := func(i int) bool { return outline(text[:found[i][1]]+clean(text[found[i][1]:]), clean) != meant }
	if !isMisreadUpTo(len(found) - 1) {
		return nil
	}
	at := found[sort.Search(len(found)-1, isMisreadUpTo)]
	lines := lineBreak.Split(text[:at[0]], -1)
	return fmt.Errorf("line %d, column %d: %s", len(lines), utf8.RuneCountInString(lines[len(lines)-1])+1,
		describeStray(text[at[0]:at[1]]))
}

// outline returns how YAML reads the text, apart from the spacing within values.
func outline(text string, clean func(string) string) string {
	documents, err := decode(text)
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	var write func(node *yaml.Node, isKey bool)
	write = func(node *yaml.Node, isKey bool) {
		value := node.Value
		if !isKey {
			value = strings.Join(strings.Fields(clean(value)), " ")
		}
		fmt.Fprintf(&out, "%d %d %q\n", node.Kind, len(node.Content), value)
		for i, child := range node.Content {
			write(child, node.Kind == yaml.MappingNode && i%2 == 0)
		}
	}
	for _, document := range documents {
		write(document, false)
	}
	return out.String()
}

func describeStray(suspect string) string {
	switch r, size := utf8.DecodeRuneInString(suspect); {
	case size < len(suspect):
		return "a Markdown fence; remove this line"
	case r == utf8.RuneError && size == 1:
		return fmt.Sprintf("the byte 0x%X is not UTF-8; save the file as UTF-8", suspect)
	case r == '\t':
		return "a tab; YAML is indented with spaces"
	case r == '\u00a0':
		return "a no-break space (U+00A0); type an ordinary space in its place"
	case unicode.Is(unicode.Zs, r):
		return fmt.Sprintf("a special space (%U); type an ordinary space in its place", r)
	default:
		return fmt.Sprintf("an invisible character (%U); remove it", r)
	}
}
