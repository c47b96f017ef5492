// Package process runs the programs that the tests and the demo need. It signals only processes that it started.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Process is a program that was started by Start.
type Process struct {
	command *exec.Cmd
	done    chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Start starts a program with env added to Environment, and captures its output.
func Start(env []string, program string, args ...string) (*Process, error) {
	p := &Process{command: exec.CommandContext(context.Background(), program, args...), done: make(chan struct{})}
	p.command.Env = append(Environment(), env...)
	p.command.Stdout, p.command.Stderr = p, p
	p.command.SysProcAttr = dieWithParent()
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait()
		close(p.done)
	}()
	return p, nil
}

// Environment returns this process's environment, with the variables that could lead to the user's own
// cluster or cloud account overridden.
func Environment() []string {
	isAWS := func(variable string) bool { return strings.HasPrefix(variable, "AWS_") }
	return append(slices.DeleteFunc(os.Environ(), isAWS),
		"KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=", "KUBERNETES_MASTER=", "GLEANER_RELEASE=",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output returns everything that the program has written to stdout and stderr so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Pid returns the process ID.
func (p *Process) Pid() int { return p.command.Process.Pid }

// Signal sends a signal to the process. It does nothing if the process has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Kill sends SIGKILL, and waits until the process has exited.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Running reports whether the process is still running.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the process to exit, and returns its exit code.
func (p *Process) Wait(timeout time.Duration) (int, error) {
	select {
	case <-p.done:
		return p.command.ProcessState.ExitCode(), nil
	case <-time.After(timeout):
		return 0, fmt.Errorf("%s still runs after %v", p.command.Path, timeout)
	}
}

// Await polls until check returns nil. If the timeout passes or ctx ends first, Await returns
// the last error from check.
func Await(ctx context.Context, timeout time.Duration, check func() error) error {
	for deadline := time.Now().Add(timeout); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// The kernel hands out ports from 32768 up. It could give one of those to another test before the program binds it.
const firstPort, ports = 20_000, 12_000

// Each process counts from a port of its own, so that it is never given the same address twice.
var (
	portOffset = rand.Uint32N(ports)
	portsTried atomic.Uint32
)

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() (address string, err error) {
	for range 100 {
		address = fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTried.Add(1))%ports)
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", err
}

// Root returns the root directory of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Run runs a program in the root directory of the repository, and returns its standard output.
func Run(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env = Root(), Environment()
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(program), err, exit.Stderr)
	}
	return string(output), err
}

// Tool returns the path of a program such as etcd or helm. tools/get installs the program first if it is missing.
func Tool(ctx context.Context, name string) (string, error) {
	dir, err := Run(ctx, filepath.Join(Root(), "tools", "get"), name)
	return filepath.Join(strings.TrimSpace(dir), name), err
}
