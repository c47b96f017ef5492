// Package controlplane starts a real etcd, kube-apiserver and kube-controller-manager on loopback.
// KUBE_VERSION and ETCD_VERSION choose their versions, as tools/get describes.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"gleaner/test/process"
)

// These are the names of controllers that can be passed to Start and StartControllers.
const (
	GarbageCollector = "garbage-collector-controller"
	Namespaces       = "namespace-controller"
	EndpointSlices   = "endpointslice-controller"
)

// ControlPlane is a running control plane. It has no nodes and no Job controller,
// so a test finishes a Job by writing the Job's status.
type ControlPlane struct {
	Config *rest.Config
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// Dir is a temporary directory for data and credentials. Stop removes it.
	Dir     string
	Client  kubernetes.Interface
	Dynamic dynamic.Interface

	apiServerArgs, etcdArgs []string
	apiServer, etcd         *process.Process
	processes               []*process.Process
}

// Start starts a control plane, and waits until the API server is ready.
// It starts kube-controller-manager only if controllers are given.
func Start(ctx context.Context, controllers ...string) (_ *ControlPlane, err error) {
	c := &ControlPlane{}
	c.Dir, err = os.MkdirTemp("", "gleaner-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	var addresses [3]string
	for i := range addresses {
		addresses[i], err = process.FreeAddress()
		if err != nil {
			return nil, err
		}
	}
	etcd, peer, api := "http://"+addresses[0], "http://"+addresses[1], addresses[2]
	c.etcdArgs = []string{
		"--data-dir", c.path("etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
	}
	if c.etcd, err = c.run(ctx, "etcd", c.etcdArgs...); err != nil {
		return nil, err
	}
	if err := c.writeCredentials(api); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(api)
	c.apiServerArgs = []string{
		"--etcd-servers", etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/16", "--authorization-mode=RBAC",
		"--tls-cert-file", c.path("tls.crt"), "--tls-private-key-file", c.path("tls.key"),
		"--token-auth-file", c.path("tokens.csv"),
		"--service-account-key-file", c.path("sa.key"), "--service-account-signing-key-file", c.path("sa.key"),
		"--service-account-issuer=https://" + api,
		// These plugins depend on controllers that do not run here: one that creates each namespace's default
		// ServiceAccount, and those that remove the protection finalizers from PVCs and PVs.
		"--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection",
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return nil, err
	}
	if len(controllers) > 0 {
		err = c.StartControllers(ctx, controllers...)
	}
	return c, err
}

// StartControllers starts kube-controller-manager with the given controllers. Install CRDs first,
// because the garbage collector is slow to discover a CRD that is installed after it starts.
func (c *ControlPlane) StartControllers(ctx context.Context, controllers ...string) error {
	_, err := c.run(ctx, "kube-controller-manager", "--kubeconfig", c.Kubeconfig, "--secure-port=0",
		"--leader-elect=false", "--controllers", strings.Join(controllers, ","),
		"--kube-api-qps=200", "--kube-api-burst=200")
	return err
}

func (c *ControlPlane) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *ControlPlane) run(ctx context.Context, name string, args ...string) (*process.Process, error) {
	program, err := process.Tool(ctx, name)
	if err != nil {
		return nil, err
	}
	// ETCD_VERSION is meant for tools/get. etcd would take it for its flag --version.
	p, err := process.Start([]string{"ETCD_VERSION="}, program, args...)
	if err == nil {
		c.processes = append(c.processes, p)
	}
	return p, err
}

func (c *ControlPlane) writeCredentials(address string) error {
	certificate, key, certErr := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	token := rand.Text()
	c.Kubeconfig = c.path("kubeconfig")
	c.Config = &rest.Config{
		Host: "https://" + address, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	err := errors.Join(certErr, keyErr,
		os.WriteFile(c.path("tls.crt"), certificate, 0o600),
		os.WriteFile(c.path("tls.key"), key, 0o600),
		os.WriteFile(c.path("sa.key"), signingKey, 0o600),
		os.WriteFile(c.path("tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600),
		WriteKubeconfig(c.Kubeconfig, c.Config))
	if err != nil {
		return err
	}
	c.Client, err = kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	c.Dynamic, err = dynamic.NewForConfig(c.Config)
	return err
}

// WriteKubeconfig writes a kubeconfig with config's address, CA, token and impersonated user.
func WriteKubeconfig(path string, config *rest.Config) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"test": {Server: config.Host, CertificateAuthorityData: config.CAData},
		},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			"test": {Token: config.BearerToken, Impersonate: config.Impersonate.UserName},
		},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
}

// APIServer returns the kube-apiserver process.
func (c *ControlPlane) APIServer() *process.Process { return c.apiServer }

// KillAPIServer kills kube-apiserver, and leaves etcd running.
func (c *ControlPlane) KillAPIServer() { c.apiServer.Kill() }

// StartAPIServer starts the API server, and waits until it is ready. A restart reuses the same address.
func (c *ControlPlane) StartAPIServer(ctx context.Context) (err error) {
	c.apiServer, err = c.run(ctx, "kube-apiserver", c.apiServerArgs...)
	if err != nil {
		return err
	}
	err = process.Await(ctx, 2*time.Minute, func() error {
		if !c.apiServer.Running() {
			return nil
		}
		return c.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil || !c.apiServer.Running() {
		return errors.Join(err, fmt.Errorf("the API server did not start:\n%s\n%s", c.processes[0].Output(),
			c.apiServer.Output()))
	}
	return nil
}

// Stop ends the processes and removes their data.
func (c *ControlPlane) Stop() {
	for _, p := range c.processes {
		p.Kill()
	}
	_ = os.RemoveAll(c.Dir)
}
