package main

import (
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"
)

// finding is the result of work that is complete, for which the command line has asked for an exit code.
type finding struct {
	code    int
	message string
}

func (f finding) Error() string { return f.message }

var (
	errWarned      = finding{3, "there are warnings, and --strict is set"}
	errDeletesMore = finding{4, "some objects would newly go or go earlier, and --exit-code is set"}
)

// strict is --strict. All that plan and check write to standard error is a warning, whether it comes from their own log
// or from a daemon.
type strict struct {
	isSet  bool
	stderr io.Writer
	warned atomic.Bool
}

func strictFlag(command *cobra.Command) *strict {
	s := &strict{}
	command.Flags().BoolVar(&s.isSet, "strict", false,
		"Exit with 3 if there is any warning, such as of a rule that matches nothing or is hidden by an earlier one")
	return s
}

// watch must be called before a log is made for the command.
func (s *strict) watch(command *cobra.Command) {
	s.stderr = command.ErrOrStderr()
	command.SetErr(s)
}

func (s *strict) Write(text []byte) (int, error) {
	if len(text) > 0 {
		s.warned.Store(true)
	}
	return s.stderr.Write(text)
}

func (s *strict) result() error {
	if s.isSet && s.warned.Load() {
		return errWarned
	}
	return nil
}
