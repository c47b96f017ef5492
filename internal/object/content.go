package object

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gleaner/internal/kinds"
)

// content is a custom resource as JSON decodes it.
type content map[string]any

var conditionsPath = kinds.Path{"status", "conditions"}

// field returns nil if there is no such field. It ignores letter case, because
// a mistyped ownTTL would otherwise get a workload deleted before its own TTL.
func (c content) field(path kinds.Path) (value any) {
	for _, name := range path {
		value = c[name]
		if value == nil {
			for key := range c {
				if strings.EqualFold(key, name) {
					value = c[key]
				}
			}
		}
		c, _ = value.(map[string]any)
	}
	return value
}

func (c content) fieldIsOneOf(path kinds.Path, values []string) bool {
	value := c.field(path)
	isValue := func(v string) bool { return strings.EqualFold(v, fmt.Sprint(value)) }
	return value != nil && slices.ContainsFunc(values, isValue)
}

// condition reports whether the condition of the given type is True, and since when.
func (c content) condition(conditionType string) (isTrue bool, since time.Time) {
	conditions, _ := c.field(conditionsPath).([]any)
	// Some operators append a condition in place of changing it, so the last one of a type counts.
	for _, item := range slices.Backward(conditions) {
		condition, _ := item.(map[string]any)
		if name, _ := condition["type"].(string); strings.EqualFold(name, conditionType) {
			return condition["status"] == "True", parseTime(condition["lastTransitionTime"])
		}
	}
	return false, time.Time{}
}

// parseTime returns the zero time for a value that is not an RFC 3339 string.
func parseTime(value any) time.Time {
	text, _ := value.(string)
	at, _ := time.Parse(time.RFC3339, text)
	return at
}

// Text returns a string field of an object as JSON decodes it, or "" if the object has no such field.
func Text(object map[string]any, path kinds.Path) string {
	text, _ := content(object).field(path).(string)
	return text
}
