// Package nearest finds what someone probably meant to type.
package nearest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// To returns the choice that takes the fewest edits to get from typed. It finds none if over a third of typed would
// have to change, because that is another word and not a slip.
func To(typed string, choices []string) (nearest string, found bool) {
	const maxLength = 100
	typed = strings.ToLower(typed[:min(len(typed), maxLength)])
	tooFar := len(typed)/3 + 1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(typed, strings.ToLower(choice)); distance < tooFar {
			nearest, found, tooFar = choice, true, distance
		}
	}
	return nearest, found
}
