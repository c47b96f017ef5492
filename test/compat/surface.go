package main

import (
	"context"
	"fmt"
)

// facts maps a subject, such as "gleaner run --workers default", to its value, such as "64".
// A subject that only has to exist, such as a command, has an empty value.
//
// A release's facts must all stay true, and new facts are free to appear. So a list that may grow,
// such as a flag's choices, is one fact for each member.
type facts map[string]string

// surface holds the facts of each area by the area's name, which also names the area's file in a record.
type surface map[string]facts

var areas = []struct {
	name string
	read func(ctx context.Context, source string) (facts, error)
}{
	{"commands", readCommands},
	{"chart", readChart},
	{"metrics", readMetrics},
}

// describe reads the surface of the checkout in the folder source.
func describe(ctx context.Context, source string) (surface, error) {
	all := surface{}
	for _, area := range areas {
		found, err := area.read(ctx, source)
		if err != nil {
			return nil, fmt.Errorf("reading the %s: %w", area.name, err)
		}
		// An empty area means that a reader no longer understands its input. A record of that area would check nothing.
		if len(found) == 0 {
			return nil, fmt.Errorf("reading the %s: found nothing in %s", area.name, source)
		}
		all[area.name] = found
	}
	return all, nil
}
