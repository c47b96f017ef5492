// Package nearest finds what someone probably meant to type.
package nearest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// To returns the choice that takes the fewest edits to get from typed. choices must not be empty.
func To(typed string, choices []string) string {
	const maxLength = 100
	typed = strings.ToLower(typed[:min(len(typed), maxLength)])
	distance := func(choice string) int { return levenshtein.ComputeDistance(typed, strings.ToLower(choice)) }
	return slices.MinFunc(choices, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
