package main

import "os"

func init() { register(kindFileExamples) }

// kindFileExamples copies into the manual the kind files on which the tests of the policy run.
func kindFileExamples() (outputs []output, err error) {
	for _, name := range []string{"fields", "cel"} {
		data, err := os.ReadFile("internal/kinds/testdata/" + name + ".yaml")
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output{"docs/guides/custom-kinds.md", name, "```yaml\n" + string(data) + "```\n"})
	}
	return outputs, nil
}
