package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/admin"
	"gleaner/internal/config"
	"gleaner/internal/config/duration"
	"gleaner/internal/report"
)

func newHistoryCommand(source *admin.Source) *cobra.Command {
	var request admin.Request
	var until time.Time
	var rules []string
	var format string
	command := &cobra.Command{
		Use:   "history",
		Short: "List what gleaner has deleted, oldest first",
		Long: "List what gleaner has deleted, oldest first." + queryHelp +
			"\nWith --archive, it reads the audit trail, which outlives the release.",
		Example: `  gleaner history --since 2h
  gleaner history -n batch --kinds job -o json
  gleaner history --archive s3://logs/gleaner --since 2030-01-01 --until 2030-03-31 -o csv`,
		Args: cobra.NoArgs,
		RunE: runE(func([]string) error {
			if !until.IsZero() && until.Before(request.Since) {
				return errors.New("--until is before --since")
			}
			return source.Check()
		}, func(command *cobra.Command) error { return listHistory(command, source, request, rules, until, format) }),
	}
	listFlags(command, source, &request, &format, "csv")
	archiveFlag(command.Flags(), source)
	ruleFlag(command.Flags(), &rules)
	sinceFlag(command.Flags(), &request.Since)
	command.Flags().Var(timeValue(&until, duration.Day-time.Nanosecond), "until",
		"Only deletions up to this time, which has the forms of --since. A day counts to its end")
	return command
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

func listHistory(command *cobra.Command, source *admin.Source, r admin.Request, rules []string, until time.Time,
	format string) error {
	var coverage report.Coverage
	items, err := report.NewStream(func(send func(report.Item)) error {
		return source.Deletions(command.Context(), r, until, &coverage, func(item report.Item) {
			if len(rules) == 0 || slices.Contains(rules, item.Rule) {
				send(item)
			}
		})
	})
	defer items.Stop()
	switch out := command.OutOrStdout(); {
	case err != nil:
	case format == "json" || format == "yaml":
		err = report.Document{Items: items.Rest(), Coverage: &coverage}.Write(out, format)
	case format == "csv":
		err = report.HistoryCSV(out, items.Rest())
	default:
		err = report.Table(out, items.Rest(), report.Columns{History: true, Message: format == "wide"})
	}
	if err = cmp.Or(err, items.Err); err != nil {
		return err
	}
	for _, sentence := range coverage.Sentences(r.Since) {
		// On standard error, this spoils no output that a program reads.
		_, _ = fmt.Fprintln(command.ErrOrStderr(), sentence)
	}
	return nil
}
