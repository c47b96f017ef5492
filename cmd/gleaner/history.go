package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/admin"
	"gleaner/internal/config"
	"gleaner/internal/config/duration"
	"gleaner/internal/report"
)

func newHistoryCommand(source *admin.Source) *cobra.Command {
	var s admin.Selection
	var format string
	command := &cobra.Command{
		Use:   "history [KIND[/NAME]]",
		Short: "List what gleaner has deleted, oldest first",
		Long: "List what gleaner has deleted, oldest first, with why each workload had failed. The list ends with\n" +
			"the totals of objects, Pods and storage freed. Without -n it covers all namespaces, even for a name." +
			queryHelp + "\nWith --archive, it reads the audit trail, which outlives the release.",
		Example: `  gleaner history --since 2h
  gleaner history job/train -n batch
  gleaner history -l team=ml --kinds job -o json
  gleaner history --archive s3://logs/gleaner --since 2030-01-01 --until 2030-03-31 -o csv`,
		RunE: runE(func(args []string) error {
			if !s.Until.IsZero() && s.Until.Before(s.Since) {
				return errors.New("--until is before --since")
			}
			return cmp.Or(narrowHistory(&s.Request, args), source.Check())
		}, func(command *cobra.Command) error {
			return suggestName(listHistory(command, source, s, format), command.Flags().Args())
		}),
	}
	flags := command.Flags()
	listFlags(command, source, &s.Request, &format, "csv")
	flags.VarP(config.One("selector", &s.Selector, parseSelector), "selector", "l",
		"Only objects whose own labels matched this selector when they were deleted")
	archiveFlag(flags, source)
	ruleFlag(flags, &s.Rules)
	sinceFlag(flags, &s.Since)
	flags.Var(timeValue(&s.Until, duration.Day-time.Nanosecond), "until",
		"Only deletions up to this time, which has the forms of --since. A day counts to its end")
	return command
}

// narrowHistory takes KIND or KIND/NAME.
func narrowHistory(r *admin.Request, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case len(r.Kinds) > 0:
		return errors.New("give KIND/NAME or --kinds, but not both")
	case len(args) == 1 && !strings.Contains(args[0], "/") && strings.Trim(args[0], ", \t") != "":
		return config.Kinds(&r.Kinds).Set(args[0])
	}
	return nameObject(r, args)
}

// suggestName takes a lone word that is no kind for the name of an object.
func suggestName(err error, args []string) error {
	if len(args) != 1 || strings.ContainsAny(args[0], "/,") || !errors.As(err, new(admin.KindError)) {
		return err
	}
	word := strings.TrimSpace(args[0])
	return usage{fmt.Errorf("unknown kind %q; for an object of that name, write KIND/NAME, such as job/%s", word, word)}
}

// parseSelector refuses an empty selector: an unset variable in -l "$TEAM" must not come to mean every object.
func parseSelector(text string) (labels.Selector, error) {
	if text == "" {
		return nil, errors.New("it is empty; give a selector such as team=ml, or leave the flag out")
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%w; give a selector as in kubectl, such as team=ml", err)
	}
	return selector, nil
}

func sinceFlag(flags *pflag.FlagSet, into *time.Time) {
	flags.Var(timeValue(into, 0), "since", "Only deletions of the last 2h or 3d, "+
		"or from a day in UTC such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z")
}

// ruleFlag refuses an empty name: an unset variable in --rule "$RULE" must not come to mean every rule.
func ruleFlag(flags *pflag.FlagSet, into *[]string) {
	flags.Var(config.One("names", into, func(text string) ([]string, error) {
		names := *into
		for name := range strings.SplitSeq(text, ",") {
			if name = strings.TrimSpace(name); name == "" {
				return nil, errors.New("a name is empty; give one, or leave the flag out")
			}
			names = append(names, name)
		}
		return names, nil
	}), "rule", "Only deletions under these rules of the config file")
}

// timeValue takes a time, a day, or how long ago. A day stands for timeOfDay on that day.
func timeValue(into *time.Time, timeOfDay time.Duration) *config.Value {
	return config.One("duration|time", into, func(text string) (time.Time, error) {
		if at, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
			return at, nil
		}
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			return day.Add(timeOfDay), nil
		}
		ago, err := duration.ParseWords(text)
		if err != nil {
			err = fmt.Errorf("%w; or give a day such as 2030-01-31, or a time with its zone, "+
				"such as 2030-01-31T09:00:00Z", err)
		}
		return time.Now().Add(-ago), err
	})
}

func listHistory(command *cobra.Command, source *admin.Source, s admin.Selection, format string) error {
	var coverage report.Coverage
	var totals report.HistoryTotals
	items, err := report.NewStream(func(send func(report.Item)) error {
		return source.Select(command.Context(), s, &coverage, &totals, send)
	})
	defer items.Stop()
	// What is on standard error spoils no output that a program reads.
	out, stderr := command.OutOrStdout(), command.ErrOrStderr()
	totalsOut := out
	switch {
	case err != nil:
	case format == "json" || format == "yaml":
		totalsOut = io.Discard
		err = report.Document{Items: items.Rest(), HistoryTotals: &totals, Coverage: &coverage}.Write(out, format)
	case format == "csv":
		totalsOut = stderr
		err = report.HistoryCSV(out, items.Rest())
	default:
		err = report.Table(out, items.Rest(), report.Columns{History: true, Message: format == "wide"})
	}
	if err = cmp.Or(err, items.Err); err != nil {
		return err
	}
	for _, sentence := range append(coverage.Sentences(s.Since), totals.Caveats()...) {
		_, _ = fmt.Fprintln(stderr, sentence)
	}
	_, err = fmt.Fprintf(totalsOut, "\n%s\n", &totals)
	return err
}
