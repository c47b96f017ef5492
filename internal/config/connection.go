package config

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
)

// Connection finds the cluster as kubectl does, and has kubectl's flags.
type Connection struct {
	UserAgent string
	// Uncompressed is for a process that runs near the API server, which takes longer to compress a list than to send it.
	Uncompressed        bool
	kubeconfig, context string
	user                clientcmdapi.AuthInfo
}

// Register adds the flags.
func (c *Connection) Register(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "",
		"The kubeconfig `file`. The default is $KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount")
	flags.StringVar(&c.context, "context", "", "The `name` of the kubeconfig's context, in place of its current one")
	flags.StringVar(&c.user.Impersonate, "as", "", "The `user` to impersonate, as in kubectl")
	flags.StringArrayVar(&c.user.ImpersonateGroups, "as-group", nil, "A `group` to impersonate. It can be repeated")
}

func (c *Connection) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.context, AuthInfo: c.user}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// Connect reads the kubeconfig, and sends no request.
func (c *Connection) Connect(reader *object.Reader) (*rest.Config, *cluster.Client, error) {
	config, err := c.loader().ClientConfig()
	if err != nil {
		return nil, nil, kubeconfigError(err)
	}
	if c.user.Impersonate != "" {
		// The loader leaves this out of a Pod's own configuration.
		config.Impersonate = rest.ImpersonationConfig{UserName: c.user.Impersonate, Groups: c.user.ImpersonateGroups}
	}
	config.UserAgent, config.DisableCompression = c.UserAgent, config.DisableCompression || c.Uncompressed
	client, err := cluster.New(config, reader)
	if err != nil {
		return nil, nil, kubeconfigError(err)
	}
	return config, client, nil
}

// Namespace returns the namespace of the kubeconfig's context or, in a Pod, the Pod's namespace.
func (c *Connection) Namespace() (string, error) {
	namespace, _, err := c.loader().Namespace()
	if err != nil {
		return "", kubeconfigError(err)
	}
	return namespace, nil
}

func kubeconfigError(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("found no cluster to talk to; name a kubeconfig with --kubeconfig or $KUBECONFIG, " +
			"and a context with --context if it has no current one")
	}
	return fmt.Errorf("cannot use the kubeconfig: %w; check --kubeconfig and --context", err)
}
