package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection"

	"gleaner/internal/daemon/election"
)

type electionFlags struct {
	on     bool
	config election.Config
}

func (f *electionFlags) register(flags *pflag.FlagSet) {
	name := func(into *string, validate func(string) []string) *value {
		return newValue("name", "", func(text string) error {
			*into = strings.ToLower(text)
			if *into != "" && len(validate(*into)) > 0 {
				return errors.New("give a Kubernetes name, such as gleaner")
			}
			return nil
		})
	}
	flags.BoolVar(&f.on, "leader-elect", false, "Delete only while holding a Lease, so that replicas can stand by. Annotating the Lease gleaner/paused=true stops all deletes")
	flags.Var(name(&f.config.Name, validation.IsDNS1123Subdomain), "leader-elect-resource-name", "The Lease's name. The default is gleaner, or gleaner-dry-run in a dry run")
	flags.Var(name(&f.config.Namespace, validation.IsDNS1123Label), "leader-elect-resource-namespace", "The Lease's namespace. The default is the Pod's namespace, or the kubeconfig context's")
	flags.Var(positiveDurationValue(&f.config.LeaseDuration, "15s"), "leader-elect-lease-duration", "How long a standby waits after the last renewal that it saw")
	flags.Var(positiveDurationValue(&f.config.RenewDeadline, "10s"), "leader-elect-renew-deadline", "How long the leader keeps working without a successful renewal")
	flags.Var(positiveDurationValue(&f.config.RetryPeriod, "2s"), "leader-elect-retry-period", "How often the leader renews the Lease, and a standby tries to take it")
}

func (f *electionFlags) check() error {
	c := f.config
	switch {
	case c.LeaseDuration > 24*time.Hour:
		return errors.New("--leader-elect-lease-duration must be at most 24h, such as 15s")
	// A Lease holds whole seconds, so those are all that a standby waits.
	case c.LeaseDuration.Truncate(time.Second) <= c.RenewDeadline:
		return errors.New("--leader-elect-lease-duration, in whole seconds, must be longer than --leader-elect-renew-deadline, such as 15s and 10s")
	case c.RenewDeadline.Seconds() <= leaderelection.JitterFactor*c.RetryPeriod.Seconds():
		return fmt.Errorf("--leader-elect-renew-deadline must be more than %v times --leader-elect-retry-period, such as 10s and 2s", leaderelection.JitterFactor)
	}
	return nil
}

// resolve fills the defaults in. It returns nil if there is no election.
func (f *electionFlags) resolve(connection *connectionFlags, dryRun bool) (config *election.Config, err error) {
	if !f.on {
		return nil, nil
	}
	config = new(f.config)
	if config.Name == "" {
		// A dry run must not take the Lease from a gleaner that is deleting.
		config.Name = "gleaner"
		if dryRun {
			config.Name = "gleaner-dry-run"
		}
	}
	if config.Namespace == "" {
		config.Namespace, err = connection.namespace()
	}
	return config, err
}
