package daemon

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"gleaner/internal/admin"
	"gleaner/internal/archive"
	"gleaner/internal/archive/sink"
	"gleaner/internal/cluster"
	"gleaner/internal/policy"
	"gleaner/metrics"
	"gleaner/store"
)

// standby has a store with one entry that the trail lacks. It calls onLog for each line of its daemon's log.
type standby struct {
	*testing.T
	daemon       *daemon
	file, folder string
	log          bytes.Buffer
	onLog        func()
}

func (s *standby) Write(line []byte) (int, error) {
	s.onLog()
	return s.log.Write(line)
}

func (s *standby) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func newStandby(t *testing.T) *standby {
	t.Parallel()
	s := &standby{T: t, file: filepath.Join(t.TempDir(), "store"), folder: t.TempDir()}
	s.onLog = func() {}
	db, err := store.Open(s.file, store.Options{Outbox: true, NoSync: true})
	s.must(err)
	db.Complete(store.Deletion{At: time.Now(), Record: store.Record{Ref: store.Ref{Kind: "job", Name: "a"}, UID: "a"}})
	s.must(db.Flush())
	s.must(db.Close())
	d := &daemon{log: slog.New(slog.NewTextHandler(s, nil)), metrics: metrics.New(metrics.Options{Now: time.Now})}
	url, err := sink.ParseURL("file://" + s.folder)
	s.must(err)
	d.archive, err = archive.Open(t.Context(), url)
	s.must(err)
	// The store has no unconfirmed DELETE, so no request is sent.
	d.client, err = cluster.New(&rest.Config{Host: "http://127.0.0.1:1"}, nil)
	s.must(err)
	d.config.Policy, s.daemon = &policy.Policy{}, d
	return s
}

func (s *standby) assertDelivers(wantFiles int, wantLogged string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	if s.daemon.deliverStore(ctx, s.file, time.Millisecond); ctx.Err() != nil {
		s.Error("the standby never stops trying")
	}
	files, _ := filepath.Glob(s.folder + "/_audit/*/*.jsonl")
	log := s.log.String()
	claimsSuccess := strings.Contains(log, "has all")
	if len(files) != wantFiles || !strings.Contains(log, wantLogged) || claimsSuccess != (wantFiles > 0) {
		s.Errorf("the trail has %d files, and the log is:\n%s", len(files), log)
	}
}

func TestStandbyWaitsForAStoreThatIsLocked(t *testing.T) {
	for name, open := range map[string]func(string) (*store.Store, error){
		"by a command": store.OpenToLookUp,
		"by a writer":  func(file string) (*store.Store, error) { return store.Open(file, store.Options{Outbox: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStandby(t)
			other, err := open(s.file)
			s.must(err)
			s.onLog = sync.OnceFunc(func() { s.must(other.Close()) })
			s.assertDelivers(1, "locked")
		})
	}
}

func TestStandbyLeavesASharedStoreToTheLeader(t *testing.T) {
	s := newStandby(t)
	leader, err := store.Open(s.file, store.Options{Outbox: true})
	s.must(err)
	defer func() { s.must(leader.Close()) }()
	stop, err := new(admin.Server).Serve(t.Context(), s.file)
	s.must(err)
	defer stop()
	s.assertDelivers(0, "")
}

func TestStandbyReportsADamagedStoreAndLeavesItAlone(t *testing.T) {
	s := newStandby(t)
	damaged := bytes.Repeat([]byte("x"), 1<<16)
	s.must(os.WriteFile(s.file, damaged, 0o600))
	s.assertDelivers(0, "damaged")
	if data, _ := os.ReadFile(s.file); !bytes.Equal(data, damaged) {
		t.Error("the store has been changed")
	}
}
