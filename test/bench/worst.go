package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"gleaner/test/controlplane"
	"gleaner/test/proxy"
)

// server is an API server whose clients can be made to list again.
type server struct {
	config *rest.Config
	relist func()
}

// worstPeak returns gleaner's peak RSS over a first start at which every Job and Service
// falls due together, and a relist of all kinds while they are being deleted.
func (b *bench) worstPeak(
	ctx context.Context, s server, objects int, mode listMode, wrapper ...string,
) (float64, error) {
	kubeconfig := filepath.Join(b.plane.Dir, rand.Text())
	if err := controlplane.WriteKubeconfig(kubeconfig, s.config); err != nil {
		return 0, err
	}
	d, err := b.startUnder(ctx, wrapper, rand.Text()+".db", []string{mode.env}, "--kubeconfig", kubeconfig,
		"--succeeded-ttl=0", "--orphan-grace=10s")
	if err != nil {
		return 0, err
	}
	defer d.Kill()
	// With 1,000 namespaces, five scrapes a second would take a tenth of gleaner's CPU time.
	d.pause = time.Second
	// Earlier runs on the same server have deleted some of the 60% that fall due.
	draining := func() error {
		return errors.Join(d.await(ctx, `gleaner_objects{action="delete"`, objects/2),
			d.await(ctx, "gleaner_deletions_total", int(d.metric(ctx, "gleaner_deletions_total"))+20))
	}
	watchesUp := func(want bool) error {
		return poll(ctx, func() error {
			if want {
				time.Sleep(d.pause)
			}
			if body, _ := d.fetch(ctx, "/metrics"); d.Running() && watchDown.MatchString(body) == want {
				return fmt.Errorf("the watches are not yet up=%v", want)
			}
			return nil
		})
	}
	if err := draining(); err != nil {
		return 0, err
	}
	s.relist()
	if err := errors.Join(watchesUp(false), watchesUp(true)); err != nil {
		return 0, err
	}
	// After a list, an orphan is watched for a quarter of its grace period, and then all fall due together once more.
	time.Sleep(3 * time.Second)
	if err := draining(); err != nil {
		return 0, err
	}
	return peakMiB(d.Process)
}

var watchDown = regexp.MustCompile(`gleaner_watch_up\{.*\} 0`)

// worstPeakOnRealServer forces the relist through a proxy, which cuts the watches and refuses to resume them.
func (b *bench) worstPeakOnRealServer(ctx context.Context, objects int, mode listMode) (float64, error) {
	between, err := proxy.Start(b.plane.Config)
	if err != nil {
		return 0, err
	}
	defer between.Stop()
	var listedAgain sync.Map
	return b.worstPeak(ctx, server{between.Config, func() {
		between.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
			resumes := r.Verb == "watch" && !strings.Contains(r.HTTP.URL.RawQuery, "sendInitialEvents")
			if _, listed := listedAgain.Load(r.Resource); resumes && !listed {
				proxy.Fail(w, http.StatusGone, metav1.StatusReasonExpired)
				return
			}
			// Before it resumes a watch, gleaner lists one object to see the current resourceVersion. That is no relist.
			if r.Namespace == "" && r.HTTP.URL.Query().Get("limit") != "1" {
				listedAgain.Store(r.Resource, true)
			}
			forward(w)
		})
		between.Disconnect()
	}}, objects, mode)
}

func (b *bench) worstPeakOnStandIn(
	ctx context.Context, m mix, mode listMode, wrapper ...string,
) (float64, error) {
	standIn, err := b.startStandIn(ctx, m)
	if err != nil {
		return 0, err
	}
	defer standIn.Stop()
	return b.worstPeak(ctx, server{standIn.Config, standIn.Compact}, m.leftovers, mode, wrapper...)
}

func bytesEach(largerMiB, smallerMiB float64, furtherObjects int) float64 {
	return (largerMiB - smallerMiB) * (1 << 20) / float64(furtherObjects)
}

// million measures on the stand-in, under a cap of 1 GiB that the kernel enforces.
func (b *bench) million(ctx context.Context) error {
	const objects, capMiB = 1_000_000, 1024
	if err := b.populate(ctx, 5, 1); err != nil {
		return err
	}
	wrapper, remove, err := memoryCap(capMiB << 20)
	if err != nil {
		return err
	}
	defer remove()
	for _, mode := range listModes {
		tenth, tenthErr := b.worstPeakOnStandIn(ctx, mix{leftovers: large}, mode, wrapper...)
		peak, err := b.worstPeakOnStandIn(ctx, mix{leftovers: objects}, mode, wrapper...)
		if err := errors.Join(tenthErr, err); err != nil {
			return err
		}
		each := bytesEach(peak, tenth, objects-large)
		b.report("Worst RSS with 1,000,000 objects"+string(mode.name), peak <= maxMiBOfAMillion,
			"%.0f MiB (%.0f MiB with 100,000)", peak, tenth)
		b.report("RSS for each object past 100,000"+string(mode.name), each <= maxBytesEach, "%.0f bytes", each)
	}
	return nil
}

// bystanders measures on the stand-in what the objects cost that gleaner does not delete.
func (b *bench) bystanders(ctx context.Context) error {
	const further = 200_000
	if err := b.populate(ctx, 5, 1); err != nil {
		return err
	}
	base := mix{leftovers: large}
	for _, mode := range listModes {
		without, err := b.worstPeakOnStandIn(ctx, base, mode)
		withPods, podsErr := b.worstPeakOnStandIn(ctx, mix{leftovers: large, runningPods: further}, mode)
		withData, dataErr := b.worstPeakOnStandIn(ctx, mix{leftovers: large, bystanders: further / 2}, mode)
		if err := errors.Join(err, podsErr, dataErr); err != nil {
			return err
		}
		ofPod, ofData := bytesEach(withPods, without, further), bytesEach(withData, without, further)
		b.report("RSS for each running Pod"+string(mode.name), ofPod <= maxBytesOfAPod, "%.0f bytes", ofPod)
		b.report("RSS for each ConfigMap or Secret"+string(mode.name), ofData <= noiseBytes, "%.0f bytes", ofData)
	}
	return nil
}
