package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// escapeInvisible replaces each character that a terminal could act on, or would not show. It is for JSON and
// YAML in which such a character can only stand in a double-quoted string, where the escape has the same meaning.
func escapeInvisible(text []byte, escape func([]byte, rune) []byte) []byte {
	invisible := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
	if !bytes.ContainsFunc(text, invisible) {
		return text
	}
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if invisible(r) {
			escaped = escape(escaped, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

func jsonEscape(text []byte, r rune) []byte {
	for _, unit := range utf16.Encode([]rune{r}) {
		text = fmt.Appendf(text, `\u%04x`, unit)
	}
	return text
}

func yamlEscape(text []byte, r rune) []byte { return fmt.Appendf(text, `\U%08X`, r) }

// Escaped returns a writer that turns the characters which a terminal could act on into JSON escapes. Each write must
// hold whole characters.
func Escaped(w io.Writer) io.Writer { return escapingWriter{w} }

type escapingWriter struct{ w io.Writer }

func (e escapingWriter) Write(text []byte) (int, error) {
	if _, err := e.w.Write(escapeInvisible(text, jsonEscape)); err != nil {
		return 0, err
	}
	return len(text), nil
}

// encode writes one whole document. format is json or yaml.
func encode[T any](out io.Writer, value T, format string) (err error) {
	var data []byte
	if format == "json" {
		data, err = marshalJSON(value, "")
		data = append(data, '\n')
	} else {
		data, err = marshalYAML(value)
	}
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}

// marshalJSON indents each line but the first with prefix.
func marshalJSON[T any](value T, prefix string) ([]byte, error) {
	data, err := json.MarshalIndent(value, prefix, "  ")
	return escapeInvisible(data, jsonEscape), err
}

// marshalYAML writes the document that marshalJSON would. sigs.k8s.io/yaml cannot be
// used, because it parses JSON as YAML, which fails on some characters and changes others.
func marshalYAML[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = errors.Join(encoder.Encode(yamlNode(document)), encoder.Close())
	return escapeInvisible(out.Bytes(), yamlEscape), err
}

// A string is left unquoted only if every version of YAML reads it as that string.
var (
	plainString = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9_./]*$`)
	keyword     = regexp.MustCompile(`^(?i)(y|n|yes|no|on|off|true|false|null)$`)
)

func yamlNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, yamlNode(key), yamlNode(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, yamlNode(item))
		}
	case string:
		node.Value = value
		if !plainString.MatchString(value) || keyword.MatchString(value) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(value)
	}
	return node
}
