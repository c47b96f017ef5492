package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"gleaner/internal/config/nearest"
)

// Flags are the settings on one command's command line.
type Flags struct {
	set      *pflag.FlagSet
	settings []Setting
	// typed is what the command line alone says. Load starts afresh, because the file comes before the flags.
	typed     Config
	forDaemon bool
}

// DaemonFlags adds a flag to set for every setting.
func DaemonFlags(set *pflag.FlagSet) *Flags { return register(set, true) }

// PolicyFlags is DaemonFlags without the settings of Run. A flag that the command has defined already stays its own.
func PolicyFlags(set *pflag.FlagSet) *Flags { return register(set, false) }

func register(set *pflag.FlagSet, forDaemon bool) *Flags {
	f, ofRun := &Flags{set: set, forDaemon: forDaemon}, settingsOf(&Run{})
	for _, s := range settingsOf(&f.typed) {
		isOfRun := slices.ContainsFunc(ofRun, func(other Setting) bool { return other.Flag == s.Flag })
		if (isOfRun && !forDaemon) || set.Lookup(s.Flag) != nil {
			continue
		}
		s.value.text = s.byDefault
		flag := set.VarPF(s.value, s.Flag, s.shorthand, Help(s.Flag))
		if s.value.Type() == "bool" {
			flag.NoOptDefVal, flag.DefValue = "true", "false"
		}
		if s.Flag == "kinds" {
			flag.Usage += ". The choices are " + strings.Join(s.value.Choices, ", ")
		}
		f.settings = append(f.settings, s)
	}
	return f
}

// Help returns the help of a setting's flag.
func Help(flag string) string { return generated().Help[flag] }

// Files returns the paths that --config gives.
func (f *Flags) Files() []string { return f.typed.Files }

// Load applies the defaults, the files of --config and the flags, in that order, and compiles the result.
func (f *Flags) Load() (*Compiled, error) { return f.LoadWith(f.typed.Files) }

// LoadWith is Load with other files in place of those of --config.
func (f *Flags) LoadWith(paths []string) (*Compiled, error) {
	file, err := readFiles(paths)
	if err != nil {
		return nil, err
	}
	given := file.values
	for _, s := range f.settings {
		if typed := (entry{texts: s.value.given}); typed.texts != nil && s.addsToFile {
			given[s.Flag] = append(given[s.Flag], typed)
		} else if typed.texts != nil {
			given[s.Flag] = []entry{typed}
		}
	}
	if all, _ := f.set.GetBool("all-namespaces"); all {
		given["namespace"] = nil
	}
	isListenGiven := given["listen"] != nil

	c := &Compiled{isHoldGiven: given["change-hold"] != nil}
	for _, s := range settingsOf(&c.Config) {
		if given[s.Flag] == nil && s.byDefault != "" {
			given[s.Flag] = []entry{{texts: []string{s.byDefault}}}
		}
		if err := s.apply(given[s.Flag]...); err != nil {
			return nil, err
		}
	}
	c.Files = paths
	if c.Run.Once && !isListenGiven {
		c.Run.Listen = ""
	}
	if err := c.compile(file); err != nil || !f.forDaemon {
		return c, err
	}
	return c, c.Run.complete()
}

// SuggestFlag adds the nearest flag to the error about an unknown one, if one is near.
func SuggestFlag(flags *pflag.FlagSet, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if name, found := nearest.To(unknown.GetSpecifiedName(), names); found {
		return fmt.Errorf("%w; did you mean --%s?", err, name)
	}
	return err
}
