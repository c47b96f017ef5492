package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/archive"
	"gleaner/internal/config"
	"gleaner/internal/report"
)

const allOutcomes = "all"

// show is the command line of gleaner show, which either lists the archive or prints one manifest.
type show struct {
	*target
	format, outcome string
}

func newShowCommand(source *admin.Source) *cobra.Command {
	command := &cobra.Command{
		Use:   "show [KIND[/NAME]]",
		Short: "List the archived workloads, or print the manifest of one",
		Long: `Without a name, list the archived workloads, newest first. A workload's time is when it finished or, if
that is not known, when it was archived. With a name, print the workload's manifest with its status.
The list says why each workload failed. After a manifest, that is on standard error.` + archivedHelp,
		Example: `  gleaner show --archive s3://logs/gleaner
  gleaner show job -n batch --outcome failed --since 2d --release gleaner/gleaner
  gleaner show job/train -n batch --archive s3://logs/gleaner
  gleaner show job/train -n batch --pod train-x7k2p --archive s3://logs/gleaner`,
	}
	s, flags := &show{target: newArchivedTarget(command, source)}, command.Flags()
	command.Flag("namespace").Usage = "The workload's namespace, which defaults to the kubeconfig context's. " +
		"In a list, only these namespaces"
	allNamespacesFlag(command)
	command.Flag("all-namespaces").Usage = "List all namespaces, which is the default"
	flags.Var(config.One("name", &s.request.Filter.Pod, lowerCase), "pod", "Print the manifest of this Pod instead")
	flags.Var(config.Choice(&s.outcome, allOutcomes, string(archive.Succeeded), string(archive.Failed),
		string(archive.Unfinished), string(archive.UnknownOutcome)), "outcome", "List only workloads with this outcome")
	flags.Var(timeValue(&s.request.Since, 0), "since", "List only workloads of the last 2h or 3d, "+
		"or from a day in UTC such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z")
	outputFlag(flags, &s.format, "table", "yaml", "json", "csv")
	command.Flag("output").Usage += ". A manifest is yaml, unless this says json"
	command.RunE = func(command *cobra.Command, args []string) error {
		check, work := s.checkOne, s.printOne
		if len(args) == 0 || (len(args) == 1 && !strings.Contains(args[0], "/")) {
			check, work = s.checkList, s.list
		}
		return runE(func(args []string) error { return check(command, args) }, work)(command, args)
	}
	return command
}

// refuseFlags fails if any of the named flags was given.
func refuseFlags(command *cobra.Command, why string, names ...string) error {
	for _, name := range names {
		if command.Flags().Changed(name) {
			return fmt.Errorf("--%s %s", name, why)
		}
	}
	return nil
}

func (s *show) checkOne(command *cobra.Command, args []string) error {
	switch {
	case !command.Flags().Changed("output"):
		s.format = "yaml"
	case s.format != "yaml" && s.format != "json":
		return fmt.Errorf("--output %s is only for the list; a manifest is yaml or json", s.format)
	}
	if command.Flags().Changed("pod") && s.request.Filter.Pod == "" {
		return errors.New("--pod is empty; name a Pod, or leave the flag out")
	}
	return cmp.Or(s.check(args),
		refuseFlags(command, "is only for the list, so leave out the name", "outcome", "since", "all-namespaces"))
}

func (s *show) printOne(command *cobra.Command) error {
	topic := admin.Manifest
	if s.request.Filter.Pod != "" {
		topic = admin.PodManifest
	}
	return s.read(command, topic, func(manifest []byte) error {
		return report.Manifest(command.OutOrStdout(), manifest, s.format)
	})
}

func (s *show) checkList(command *cobra.Command, args []string) error {
	if s.outcome != allOutcomes {
		s.request.Outcome = archive.Outcome(s.outcome)
	}
	if len(args) > 0 {
		if s.request.Kinds = []string{strings.TrimSpace(args[0])}; s.kind() == "" {
			return errors.New("the argument is empty; give KIND or KIND/NAME, or leave it out")
		}
		if err := checkArchivable(s.source, s.kind()); err != nil {
			return err
		}
	}
	return cmp.Or(refuseFlags(command, "needs one workload, named as KIND/NAME", "pod", "uid"), s.source.Check())
}

func (s *show) list(command *cobra.Command) error {
	var rows []report.Archived
	err := admin.Archived.Ask(command.Context(), s.source, s.request, func(l admin.ArchivedLine) bool {
		printWarning(command, l.Warning)
		if l.Row != nil {
			rows = append(rows, *l.Row)
		}
		return true
	})
	// What was found before a failure is still of use, but a failure must not look like an empty list.
	if err == nil || (len(rows) > 0 && command.Context().Err() == nil) {
		err = cmp.Or(err, report.ArchivedList(command.OutOrStdout(), rows, s.format))
	}
	return askForArchive(s.source, err)
}
