package metrics

import "time"

// Description is what the reference says about one metric.
type Description struct {
	Name string
	// Type is counter, gauge or histogram.
	Type   string
	Labels []string
	Help   string
}

// Descriptions lists every metric but those of the Go runtime and the process, in the order of the reference.
func Descriptions() []Description {
	var all []Description
	for _, d := range New(Options{Now: time.Now}).described {
		all = append(all, Description{d.name, d.kind, d.labels, d.help})
	}
	return all
}
