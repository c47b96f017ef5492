// Command dashboards writes the chart's Grafana dashboards. It is a separate Go module,
// to keep Grafana's SDK out of the daemon's dependencies.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const folder = "../../charts/gleaner/dashboards"

func main() {
	files, err := render()
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), data, 0o644))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func render() (map[string][]byte, error) {
	files := map[string][]byte{}
	for name, b := range map[string]*board{"leftovers.json": leftovers(), "health.json": health()} {
		built, err := b.Build()
		if err != nil {
			return nil, err
		}
		data, err := json.MarshalIndent(built, "", "  ")
		if err != nil {
			return nil, err
		}
		files[name] = append(data, '\n')
	}
	return files, nil
}
