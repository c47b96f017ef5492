package main

import (
	"fmt"
	"slices"
	"strings"

	"gleaner/internal/kinds"
)

// maxLinks bounds the watches, because each companion kind has one for each label.
const maxLinks = 100

// addLink only gathers the text. Which kinds exist is not known until --kind-file has been read.
func (f *ruleFlags) addLink(text string) error {
	if len(f.links) == maxLinks {
		return fmt.Errorf("give at most %d links", maxLinks)
	}
	f.links = append(f.links, text)
	return nil
}

func (f *ruleFlags) conventionValue() *value {
	all, names := kinds.Conventions(), []string{"none"}
	for _, c := range all {
		names = append(names, c.Name)
	}
	v := listValue(strings.Join(names, "|"), func(name string) error {
		switch i := slices.Index(names, strings.ToLower(name)); {
		case i < 0:
			return fmt.Errorf("choose from %s", strings.Join(names, ", "))
		case i == 0:
			f.rules.Conventions = nil
		case !slices.Contains(f.rules.Conventions, all[i-1]):
			f.rules.Conventions = append(f.rules.Conventions, all[i-1])
		}
		return nil
	})
	v.text, v.choices = "none", names
	return v
}

func (f *ruleFlags) resolveLinks() error {
	for _, text := range f.links {
		rule, err := kinds.ParseLink(text, f.known)
		if err != nil {
			return fmt.Errorf("--link %q: %w", text, err)
		}
		f.rules.Links = append(f.rules.Links, rule)
	}
	for _, c := range f.rules.Conventions {
		if c.Links != nil {
			f.rules.Links = append(f.rules.Links, c.Links(f.known)...)
		}
	}
	return nil
}
