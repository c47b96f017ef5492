package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gleaner/internal/kinds"
)

// Value parses text into a variable. It is a pflag.Value, so pflag names the flag when it refuses the text.
type Value struct {
	// Choices are offered by shell completion.
	Choices []string

	placeholder, text string
	set               func(string) error
	isList            bool
	// keys is set if the file may write KEY=VALUE as a mapping with these keys.
	keys []string
	// given holds every text that the value has been set to.
	given []string
}

// Type is the word that stands for the value in the help.
func (v *Value) Type() string { return v.placeholder }

func (v *Value) String() string { return v.text }

// Set replaces a single value, and adds to a list.
func (v *Value) Set(text string) error {
	v.text, v.given = text, append(v.given, text)
	return v.set(strings.TrimSpace(text))
}

// One returns a Value of which the last text counts.
func One[T any](placeholder string, into *T, parse func(string) (T, error)) *Value {
	return &Value{placeholder: placeholder, set: func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}
}

// Choice returns a Value that takes one of the choices, in any letter case. The first is the default.
func Choice(into *string, choices ...string) *Value {
	v := One(strings.Join(choices, "|"), into, oneOf(choices))
	*into, v.text, v.Choices = choices[0], choices[0], choices
	return v
}

func oneOf(choices []string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(choices, text) {
			return "", fmt.Errorf("choose one of %s", strings.Join(choices, ", "))
		}
		return text, nil
	}
}

// Namespaces returns a Value that takes a list of namespaces.
func Namespaces(into *[]string) *Value {
	seen := map[string]bool{}
	return items("names", func(text string) error {
		name, err := parseNamespace(text)
		if err == nil && !seen[name] {
			*into, seen[name] = append(*into, name), true
		}
		return err
	})
}

// Paths returns a Value that takes one file each time that it is set. A comma is part of the name.
func Paths(into *[]string) *Value {
	return &Value{placeholder: "file", set: func(text string) error {
		path, err := Path(text)
		*into = append(*into, path)
		return err
	}}
}

// Kinds returns a Value that only gathers names. Which kinds exist is not known until --kind-file has been read.
func Kinds(into *[]string) *Value {
	v := list("kinds", into, AsTyped)
	v.Choices = kinds.Builtin().Names()
	return v
}

func list[T any](placeholder string, into *[]T, parse func(string) (T, error)) *Value {
	return items(placeholder, func(text string) error {
		item, err := parse(text)
		*into = append(*into, item)
		return err
	})
}

// items takes items with commas or by repeating the flag. It refuses an empty list: an unset variable in
// --namespace "$NS" must not come to mean every namespace.
func items(placeholder string, add func(item string) error) *Value {
	return &Value{placeholder: placeholder, isList: true, set: func(text string) error {
		if strings.TrimSpace(strings.ReplaceAll(text, ",", "")) == "" {
			return errors.New("it is empty; give a value, or leave the flag out")
		}
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			if err := add(item); err != nil {
				return err
			}
		}
		return nil
	}}
}
