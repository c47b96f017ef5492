package kinds

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Pods says which Pods are a workload's. The Pods that the workload owns, directly or through Jobs and other Pods, always are.
type Pods struct {
	// Labels find the Pods that the workload owns through other kinds.
	Labels []PodLabel
}

// PodLabel stands for the Pods whose label Key has the value of one of the workload's fields.
type PodLabel struct {
	Key   string
	Value Path
}

// PodLog is the subresource that serves a container's log.
var PodLog = &Kind{Kind: Pod.Kind, Version: "v1", Resource: "pods/log"}

var (
	ownedForm = form{regexp.MustCompile(`^(?i)owned$`), "owned, or {label: example.com/run}"}
	labelForm = form{wordForm.pattern, "example.com/run"}
)

// pods reads "owned", one label, or a list of labels.
func (m mapping) pods(key string) *Pods {
	if !m.has(key) {
		return nil
	}
	pods := &Pods{}
	for _, node := range m.list(key) {
		if node.Kind != yaml.MappingNode {
			m.scalar(node, key, ownedForm)
			continue
		}
		inner := m.mapping(node, key, "label", "value")
		label := PodLabel{Key: inner.required("label", labelForm), Value: inner.path("value")}
		if problems := validation.IsQualifiedName(label.Key); len(problems) > 0 {
			m.fail(node, key+".label", "%.80q is not a label's key, such as %s", label.Key, labelForm.example)
		}
		if label.Value == nil {
			label.Value = Path{"metadata", "name"}
		}
		if start := strings.ToLower(label.Value[0]); start != "metadata" && start != "spec" && start != "status" {
			m.fail(node, key+".value", "give the field that holds the label's value, such as metadata.uid, or leave value out for the workload's name")
		}
		pods.Labels = append(pods.Labels, label)
	}
	return pods
}
