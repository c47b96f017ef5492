package config

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/config/yamlfile"
)

// The chart gives gleaner its values only after Helm has read them and written them out again. So that a file means the
// same to --config, each value is read as Helm reads it, or refused.

// takesNumber reports whether a file may give the setting as a YAML number.
func (s Setting) takesNumber() bool {
	return s.value.Type() == "number" || s.value.Type() == "duration" || s.value.Type() == "size"
}

// text returns what a setting's parser is given for one value.
func (in *source) text(s Setting, key string, node *yaml.Node) (string, error) {
	if err := in.checkScalar(key, node); err != nil {
		return "", err
	}
	switch asType, asHelm := yamlfile.AsHelm(node); {
	case s.value.Type() == "bool" && asType != yamlfile.Boolean:
		return "", in.errorf(node.Line, key, "%.80q: write true or false, without quotes", node.Value)
	case s.value.Type() == "bool":
		return asHelm, nil
	case s.takesNumber() && asType == yamlfile.Number:
		return asHelm, in.checkDecimal(key, node, asHelm)
	case s.takesNumber(), strings.Contains(s.value.Type(), "|"):
		// Quotes would not help, and the parser says what would.
		return node.Value, nil
	}
	return node.Value, in.checkText(key, node)
}

func (in *source) checkScalar(key string, node *yaml.Node) error {
	switch {
	case in.parsed.LostNegation(node):
		return in.errorf(node.Line, key, "YAML reads the leading ! as a tag; put the value in quotes")
	case node.Kind != yaml.ScalarNode || yamlfile.IsNull(node):
		return in.errorf(node.Line, key, "expected text or a number; write a selector as in tier=prod, "+
			"and put a value that starts with * in quotes")
	}
	return nil
}

// checkText refuses even a number that Helm leaves as it is, because the chart cannot tell 8 from 010.
func (in *source) checkText(key string, node *yaml.Node) error {
	asType, asHelm := yamlfile.AsHelm(node)
	if asType == yamlfile.Text {
		return nil
	}
	name := map[yamlfile.Type]string{yamlfile.Boolean: "boolean", yamlfile.Number: "number"}[asType]
	return in.errorf(node.Line, key, "Helm reads %.80s as the %s %.80s; put it in quotes", node.Value, name, asHelm)
}

var leadingZero = regexp.MustCompile(`^\+?0[\d_]+$`)

// checkDecimal refuses keepLast: 010, with which Helm would keep 8.
func (in *source) checkDecimal(key string, node *yaml.Node, asHelm string) error {
	decimal, err := strconv.Atoi(strings.ReplaceAll(node.Value, "_", ""))
	if leadingZero.MatchString(node.Value) && err == nil && strconv.Itoa(decimal) != asHelm {
		return in.errorf(node.Line, key, "Helm reads %s as the octal number %s; leave out the leading 0", node.Value, asHelm)
	}
	return nil
}

// respellKinds gives the values below a node of customKinds the spelling that they have after Helm. An entry can
// compare a field with true or with 1, so only a value that Helm would turn into another word is refused.
func (in *source) respellKinds(key string, node *yaml.Node) (err error) {
	_, asHelm := yamlfile.AsHelm(node)
	switch {
	case node.Kind == yaml.MappingNode:
		for _, pair := range yamlfile.Pairs(node) {
			err = cmp.Or(err, in.respellKinds(key+"."+pair.Key.Value, pair.Value))
		}
	case node.Kind == yaml.SequenceNode:
		for i, item := range yamlfile.Items(node) {
			err = cmp.Or(err, in.respellKinds(key+"["+strconv.Itoa(i)+"]", item))
		}
	case strings.EqualFold(asHelm, node.Value), strings.HasSuffix(key, "].companion"),
		strings.HasSuffix(key, "].expiryOnly"):
		node.Value = asHelm
	default:
		err = in.checkText(key, node)
	}
	return err
}
