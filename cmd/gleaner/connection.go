package main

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

// connectionFlags find the cluster as kubectl does.
type connectionFlags struct {
	kubeconfig, context string
	user                clientcmdapi.AuthInfo
}

func (f *connectionFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "The kubeconfig `file`. The default is $KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount")
	flags.StringVar(&f.context, "context", "", "The `name` of the kubeconfig's context, in place of its current one")
	flags.StringVar(&f.user.Impersonate, "as", "", "The `user` to impersonate, as in kubectl")
	flags.StringArrayVar(&f.user.ImpersonateGroups, "as-group", nil, "A `group` to impersonate. It can be repeated")
}

func (f *connectionFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context, AuthInfo: f.user})
}

func (f *connectionFlags) connect(reader *object.Reader) (*rest.Config, *cluster.Client, error) {
	config, err := f.loader().ClientConfig()
	if err != nil {
		return nil, nil, kubeconfigError(err)
	}
	if f.user.Impersonate != "" {
		// The loader leaves this out of a Pod's own configuration.
		config.Impersonate = rest.ImpersonationConfig{UserName: f.user.Impersonate, Groups: f.user.ImpersonateGroups}
	}
	config.UserAgent = "gleaner/" + currentVersion()
	client, err := cluster.New(config, reader)
	if err != nil {
		return nil, nil, kubeconfigError(err)
	}
	return config, client, nil
}

// namespace returns the namespace of the kubeconfig's context or, in a Pod, the Pod's namespace.
func (f *connectionFlags) namespace() (string, error) {
	namespace, _, err := f.loader().Namespace()
	if err != nil {
		return "", kubeconfigError(err)
	}
	return namespace, nil
}

func kubeconfigError(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("found no cluster to talk to; name a kubeconfig with --kubeconfig or $KUBECONFIG, and a context with --context if it has no current one")
	}
	return fmt.Errorf("cannot use the kubeconfig: %w; check --kubeconfig and --context", err)
}
