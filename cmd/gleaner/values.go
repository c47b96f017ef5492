package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/archive/sink"
	"gleaner/internal/config/duration"
	"gleaner/internal/policy"
)

// value is a flag that is checked as it is parsed, so that pflag names it in the error.
type value struct {
	kind, text string
	// given holds every text that the flag has been set to, other than its default.
	given  []string
	set    func(string) error
	isList bool
	// choices are offered by shell completion.
	choices []string
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.text }

func (v *value) Set(text string) error {
	v.text, v.given = text, append(v.given, text)
	return v.set(strings.TrimSpace(text))
}

// newValue applies the default, which therefore takes the same path as a typed value.
func newValue(kind, byDefault string, set func(string) error) *value {
	v := &value{kind: kind, set: set}
	if byDefault != "" {
		if err := v.Set(byDefault); err != nil {
			panic(fmt.Sprintf("the default %q is invalid: %v", byDefault, err))
		}
	}
	v.given = nil
	return v
}

func completeFlags(command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if v, ok := flag.Value.(*value); ok {
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(v.choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
}

func durationValue(into *time.Duration, byDefault string) *value {
	return newValue("duration", byDefault, func(text string) (err error) {
		*into, err = duration.ParseWords(text)
		return err
	})
}

func positiveDurationValue(into *time.Duration, byDefault string) *value {
	return newValue("duration", byDefault, func(text string) (err error) {
		*into, err = duration.ParseWords(text)
		if err == nil && *into == 0 {
			return fmt.Errorf("it must be longer than 0, such as %s", strings.Replace(byDefault, "never", "30m", 1))
		}
		return err
	})
}

// limitValue takes a number from least up, or "unlimited", which is +Inf.
func limitValue(into *float64, byDefault string, least float64, whole bool) *value {
	v := newValue("number", byDefault, func(text string) error {
		if strings.EqualFold(text, "unlimited") {
			*into = math.Inf(1)
			return nil
		}
		n, err := strconv.ParseFloat(text, 64)
		switch valid := err == nil && n >= least && !math.IsInf(n, 0); {
		case whole && (!valid || n != math.Trunc(n)):
			return errors.New("give a whole number above 0, such as 1000, or unlimited")
		case !valid:
			return fmt.Errorf("give a number from %v up, such as 20 or 0.5, or unlimited", least)
		}
		*into = n
		return nil
	})
	v.choices = []string{"unlimited"}
	return v
}

func countValue(into *int, byDefault string, least, most int) *value {
	return newValue("number", byDefault, func(text string) (err error) {
		*into, err = strconv.Atoi(text)
		if err != nil || *into < least || *into > most {
			return fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return nil
	})
}

// perOutcomeValue takes one number for both outcomes, or succeeded=N, failed=N or both of those.
func perOutcomeValue(into *policy.PerOutcome) *value {
	v := listValue("number", func(text string) error {
		outcome, number, named := strings.Cut(strings.ToLower(text), "=")
		if !named {
			outcome, number = "", text
		}
		targets := map[string][]*int{"": {&into.Succeeded, &into.Failed}, "succeeded": {&into.Succeeded}, "failed": {&into.Failed}}[strings.TrimSpace(outcome)]
		n, err := strconv.Atoi(strings.TrimSpace(number))
		if err != nil || n < 0 || n > 1_000_000 || targets == nil {
			return errors.New("give a whole number from 0 to 1000000, or one for each outcome, as in succeeded=1,failed=3")
		}
		for _, target := range targets {
			*target = n
		}
		return nil
	})
	v.text = "0"
	return v
}

func choiceValue[T ~string](into *T, byDefault T, choices ...T) *value {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	v := newValue(strings.Join(names, "|"), string(byDefault), func(text string) error {
		*into = T(strings.ToLower(text))
		if !slices.Contains(choices, *into) {
			return fmt.Errorf("choose one of %s", strings.Join(names, ", "))
		}
		return nil
	})
	v.choices = names
	return v
}

// sizeValue takes bytes as Kubernetes writes them, as in 10Mi, and as people do, as in 10 MiB or 10mb.
func sizeValue(into *int64, byDefault string, least, most uint64) *value {
	return newValue("size", byDefault, func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size < least || size > most || strings.Contains(text, ",") {
			return fmt.Errorf("give a size from %s to %s, such as %s", humanize.IBytes(least), humanize.IBytes(most), byDefault)
		}
		*into = int64(size)
		return nil
	})
}

// archiveValue refuses an empty URL: an unset variable in --archive "$URL" must not come to mean deleting without an archive.
func archiveValue(into *sink.URL) *value {
	return newValue("url", "", func(text string) (err error) {
		*into, err = sink.ParseURL(text)
		return err
	})
}

// listValue takes items with commas or by repeating the flag. It refuses an empty
// list: an unset variable in --namespace "$NS" must not come to mean every namespace.
func listValue(kind string, add func(item string) error) *value {
	v := newValue(kind, "", func(text string) error {
		empty := true
		for item := range strings.SplitSeq(text, ",") {
			item = strings.TrimSpace(item)
			if item == "" {
				continue
			}
			if err := add(item); err != nil {
				return err
			}
			empty = false
		}
		if empty {
			return errors.New("it is empty; give a value, or leave the flag out")
		}
		return nil
	})
	v.isList = true
	return v
}

// selectorValue requires all of the selectors if the flag is repeated.
func selectorValue(into *labels.Selector) *value {
	return newValue("selector", "", func(text string) error {
		terms, err := labels.ParseToRequirements(text)
		if err != nil {
			return fmt.Errorf("%w; write one like team=ml,tier!=prod", err)
		}
		if len(terms) == 0 {
			return nil
		}
		if *into == nil {
			*into = labels.NewSelector()
		}
		*into = (*into).Add(terms...)
		return nil
	})
}
