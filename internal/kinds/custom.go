package kinds

import (
	_ "embed" // for workloads.yaml
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

// maxFileSize is some thousands of entries.
const maxFileSize = 1 << 20

// Path leads to a field, as in status.state.phase. It is nil if there is no such field.
type Path []string

// Custom says how to read a workload that a CRD defines.
type Custom struct {
	Succeeded, Failed Test
	// FinishTime, if nil, is the lastTransitionTime of the condition that holds.
	FinishTime     Path
	OwnTTL         Path
	CleanPodPolicy Path
}

// Test holds if Condition is True, or else if Field has one of Values.
type Test struct {
	Condition string
	Field     Path
	Values    []string
	// OnlyIf narrows success: a workload that passes the test but not this has failed.
	OnlyIf *Test
}

//go:embed workloads.yaml
var workloadsYAML []byte

var embedded = sync.OnceValue(func() Set {
	set, err := parse(workloadsYAML, nil)
	if err != nil {
		panic(fmt.Sprint("workloads.yaml: ", err))
	}
	return set
})

// ReadFile returns the built-in kinds, and those that the file adds.
func ReadFile(path string) (Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	added, err := parse(data, Builtin())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return slices.Concat(Builtin(), added), nil
}
