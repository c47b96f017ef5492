package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"gleaner/internal/archive/sink"
	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// valueOf returns the Value for a field with the given type tag, or nil if the tag does not fit. Besides the names
// in types, the tag can hold choices, as in text|json, or the range of a whole number, as in 1..1024.
func valueOf(typeName string, field reflect.Value) *Value {
	var least, most int
	if _, err := fmt.Sscanf(typeName, "%d..%d", &least, &most); err == nil {
		return one("number", wholeNumber(least, most))(field)
	}
	if choices := strings.Split(typeName, "|"); len(choices) > 1 {
		return &Value{placeholder: typeName, Choices: choices, set: func(text string) error {
			choice, err := oneOf(choices)(text)
			field.SetString(choice)
			return err
		}}
	}
	if types[typeName] == nil {
		return nil
	}
	return types[typeName](field)
}

var types = map[string]func(field reflect.Value) *Value{
	"":          one("bool", parseBool),
	"text":      one("text", AsTyped),
	"file":      one("file", AsTyped),
	"path":      one("file", Path),
	"duration":  one("duration", duration.ParseWords),
	"period":    one("duration", parsePeriod),
	"rate":      one("number", parseRate),
	"budget":    one("number", parseBudget),
	"size":      one("size", parseSize),
	"group":     one("label", parseGroupLabel),
	"name":      one("name", optionalName(validation.IsDNS1123Subdomain)),
	"namespace": one("name", optionalName(validation.IsDNS1123Label)),
	"address":   one("address", parseAddress),
	// ParseURL refuses an empty URL: an unset variable in --archive "$URL" must not turn the archive off.
	"url": one("url", sink.ParseURL),

	"globs":       many("globs", parseGlob),
	"owners":      many("kinds", parseOwner),
	"keys":        many("keys", parseMarker),
	"links":       many("links", AsTyped),
	"containers":  many("names", parseContainer),
	"annotations": bound(selectorValue),
	"paths":       bound(Paths),
	"names":       bound(Namespaces),
	"kinds":       bound(Kinds),
	"conventions": bound(conventionsValue),
	"selector":    bound(selectorValue),
	"perOutcome":  bound(perOutcomeValue),
}

func bound[T any](newValue func(into *T) *Value) func(reflect.Value) *Value {
	return func(field reflect.Value) *Value {
		if into, fits := field.Addr().Interface().(*T); fits {
			return newValue(into)
		}
		return nil
	}
}

func one[T any](placeholder string, parse func(string) (T, error)) func(reflect.Value) *Value {
	return bound(func(into *T) *Value { return One(placeholder, into, parse) })
}

func many[T any](placeholder string, parse func(string) (T, error)) func(reflect.Value) *Value {
	return bound(func(into *[]T) *Value { return list(placeholder, into, parse) })
}

// AsTyped is the parser of a value that can be any text.
func AsTyped(text string) (string, error) { return text, nil }

// Path refuses an empty name: an unset variable in --config "$FILE" must not come to mean a live run on the defaults.
func Path(text string) (string, error) {
	if text == "" { // guard: empty-config-path
		return "", errors.New("it is empty; name a file, or leave the flag out")
	}
	return text, nil
}

func parseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("write true or false")
	}
	return on, nil
}

// parsePeriod takes a duration that is not 0.
func parsePeriod(text string) (time.Duration, error) {
	d, err := duration.ParseWords(text)
	if err == nil && d == 0 {
		return 0, errors.New("it must be longer than 0, such as 15s, 30m or 7d")
	}
	return d, err
}

func wholeNumber(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

// limit takes a number from least up, or "unlimited", which is +Inf.
func limit(text string, least float64) (n float64, valid bool) {
	if strings.EqualFold(text, "unlimited") {
		return math.Inf(1), true
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && n >= least && !math.IsInf(n, 0)
}

func parseRate(text string) (float64, error) {
	if n, valid := limit(text, 0.0001); valid {
		return n, nil
	}
	return 0, errors.New("give a number from 0.0001 up, such as 20 or 0.5, or unlimited")
}

func parseBudget(text string) (float64, error) {
	if n, valid := limit(text, 1); valid && n == math.Trunc(n) {
		return n, nil
	}
	return 0, errors.New("give a whole number above 0, such as 1000, or unlimited")
}

// parseSize takes bytes as Kubernetes writes them, as in 10Mi, and as people do, as in 10 MiB or 10mb.
func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < 1000 || size > 4<<30 || strings.Contains(text, ",") {
		return 0, errors.New("give a size from 1000 B to 4.0 GiB, such as 10MiB")
	}
	return int64(size), nil
}

func parseGroupLabel(key string) (string, error) {
	if key != "" && key != object.AnyName && len(validation.IsQualifiedName(key)) > 0 {
		return "", errors.New("give one label's key, such as app.kubernetes.io/name, or *")
	}
	return key, nil
}

func optionalName(problems func(string) []string) func(string) (string, error) {
	return func(name string) (string, error) {
		if name = strings.ToLower(name); name != "" && len(problems(name)) > 0 {
			return "", errors.New("give a Kubernetes name, such as gleaner")
		}
		return name, nil
	}
}

func parseAddress(address string) (string, error) {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && address != "" {
		return "", errors.New("give an address with a port, such as :8080 or 127.0.0.1:9090")
	}
	return address, nil
}

func parseNamespace(name string) (string, error) {
	if name = strings.ToLower(name); len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("%q is not a namespace's name, such as team-a", name)
	}
	return name, nil
}

var globCharacters = regexp.MustCompile(`^[-a-z0-9*?^\[\]]+$`)

// parseGlob refuses what could match no namespace, such as a regular expression, because that would protect nothing
// and say nothing.
func parseGlob(glob string) (string, error) {
	pattern := strings.ReplaceAll(strings.ToLower(glob), "[!", "[^")
	if _, err := path.Match(pattern, ""); err != nil || !globCharacters.MatchString(pattern) || pattern[0] == '^' {
		return "", fmt.Errorf("%q is not a namespace's name or a glob, such as prod-*", glob)
	}
	return pattern, nil
}

// parseContainer refuses an asterisk alone, which would take an uploader for a sidecar.
func parseContainer(name string) (string, error) {
	name = strings.ToLower(name)
	start, isPattern := strings.CutSuffix(name, "*")
	if isPattern {
		start = strings.TrimRight(start, "-")
	}
	if len(validation.IsDNS1123Label(start)) > 0 {
		return "", fmt.Errorf("%q is not a container's name, such as envoy, or the start of one, such as proxy-*", name)
	}
	return name, nil
}

// parseOwner needs no group for one of gleaner's kinds, or for a core, apps or batch kind of Kubernetes.
func parseOwner(text string) (schema.GroupKind, error) {
	owner := schema.ParseGroupKind(text)
	if owner.Group != "" && len(validation.IsDNS1123Subdomain(strings.ToLower(text))) == 0 {
		return owner, nil
	}
	if found, err := kinds.Builtin().Find(text); err == nil {
		return schema.GroupKind{Group: found[0].Group, Kind: found[0].Kind}, nil
	}
	for _, group := range []string{"", "apps", "batch"} {
		for name := range scheme.Scheme.KnownTypes(schema.GroupVersion{Group: group, Version: "v1"}) {
			if strings.EqualFold(name, text) || strings.EqualFold(name+"s", text) {
				return schema.GroupKind{Group: group, Kind: name}, nil
			}
		}
	}
	return owner, fmt.Errorf("%q is not Kind.group, such as CronJob.batch, nor a kind that gleaner knows", text)
}

// parseMarker only checks the form. What a hyphen at the end means depends on the markers before it.
func parseMarker(text string) (string, error) {
	if _, err := object.ParseMarker(strings.TrimSuffix(text, "-")); err != nil {
		return "", fmt.Errorf("%q is not a marker: %w", text, err)
	}
	return text, nil
}

func conventionsValue(into *[]string) *Value {
	names := []string{"none"}
	for _, c := range kinds.Conventions() {
		names = append(names, c.Name)
	}
	v := list(strings.Join(names, "|"), into, oneOf(names))
	v.Choices = names
	return v
}

// selectorValue requires all of the selectors if it is given several. It leaves an empty selector nil.
func selectorValue(into *labels.Selector) *Value {
	return &Value{placeholder: "selector", set: func(text string) error {
		terms, err := labels.ParseToRequirements(text)
		switch {
		case err != nil:
			return fmt.Errorf("%w; write one like team=ml,tier!=prod", err)
		case *into != nil:
			*into = (*into).Add(terms...)
		case len(terms) > 0:
			*into = labels.NewSelector().Add(terms...)
		}
		return nil
	}}
}

// perOutcomeValue takes one number for both outcomes, or succeeded=N, failed=N or both of those.
func perOutcomeValue(into *policy.PerOutcome) *Value {
	v := items("number", func(text string) error {
		outcome, number, isNamed := strings.Cut(strings.ToLower(text), "=")
		if !isNamed {
			outcome, number = "", text
		}
		n, err := wholeNumber(0, 1_000_000)(strings.TrimSpace(number))
		switch outcome = strings.TrimSpace(outcome); {
		case err == nil && outcome == "":
			into.Succeeded, into.Failed = n, n
		case err == nil && outcome == "succeeded":
			into.Succeeded = n
		case err == nil && outcome == "failed":
			into.Failed = n
		default:
			return errors.New("give a whole number from 0 to 1000000, or one for each outcome, as in succeeded=1,failed=3")
		}
		return nil
	})
	v.keys = []string{"succeeded", "failed"}
	return v
}
