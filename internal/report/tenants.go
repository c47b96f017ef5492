package report

import (
	"cmp"
	"regexp"
	"strings"
)

// This file words things for tenants, who know kubectl, but neither gleaner's flags nor the operators' rules.

// KubectlKind returns gleaner's name of a kind if that is the API's. Otherwise it returns one that kubectl takes, such
// as job.batch.volcano.sh for volcanojob.
func KubectlKind(name, apiVersion, apiKind string) string {
	kind := strings.ToLower(apiKind)
	if kind == name || kind == "" {
		return name
	}
	if group, _, hasGroup := strings.Cut(apiVersion, "/"); hasGroup {
		return kind + "." + group
	}
	return kind
}

var (
	// namedSetting matches a setting as a verdict's message names it: by its flag, or by its key in a rule.
	namedSetting = regexp.MustCompile(`(^| )(?:--([a-z-]+)|the (\w+) of the rule "(?:[^"\\]|\\.)*")`)
	namedRule    = regexp.MustCompile(`\bthe rule "(?:[^"\\]|\\.)*"`)
)

// plainSettings has the settings in lower case and without hyphens, in which a flag and its key are the same.
var plainSettings = map[string]string{
	"succeededttl":      "the time to keep such work",
	"failedttl":         "the time to keep such work",
	"evictedpodttl":     "the time to keep such a Pod",
	"podttl":            "the time to keep such a Pod",
	"stuckttl":          "the time allowed for that",
	"sidecarttl":        "the time allowed for that",
	"missingservicettl": "the time allowed for that",
	"supersededttl":     "the time to keep such a Job",
	"orphangrace":       "the grace period",
	"maxttl":            "the operators' time limit",
	"maxage":            "the operators' age limit",
	"keeplast":          "the operators' policy",
	"keepatmost":        "the operators' limit on runs",
}

// ForTenants returns a verdict's message without flags, and without the names of rules, which can be another team's.
func ForTenants(message string) string {
	message = namedSetting.ReplaceAllStringFunc(message, func(text string) string {
		match := namedSetting.FindStringSubmatch(text)
		setting := strings.ToLower(strings.ReplaceAll(match[2]+match[3], "-", ""))
		return match[1] + cmp.Or(plainSettings[setting], "the operators' setting")
	})
	return namedRule.ReplaceAllString(message, "a rule")
}
