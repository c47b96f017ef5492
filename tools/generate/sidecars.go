package main

import "gleaner/internal/object"

func init() { register(sidecarNames) }

func sidecarNames() ([]output, error) {
	return []output{{"docs/guides/expiry.md", "sidecars", code(object.DefaultSidecars()...) + "\n"}}, nil
}
