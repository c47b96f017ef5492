package integration

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"gleaner/test/process"
	"gleaner/test/proxy"
)

// limitFileSize makes gleaner's writes past the given offset fail, to simulate a full disk without root privileges.
func (env *testEnv) limitFileSize(g *gleaner, bytes uint64) {
	env.must(unix.Prlimit(g.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
}

func TestFaultDiskIsFull(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	g := exp.start()
	exp.limitFileSize(g, 0)
	exp.fill("x", 3)
	g.awaitMetric(1, "gleaner_store_failing")
	g.awaitLog("cannot write the store")
	exp.assertStayUntil("everything to be due", g.exports(len(exp.gone), "gleaner_objects", "action=delete"), exp.gone...)
	failures := g.metric("gleaner_store_write_errors_total")
	exp.await("more tries", func() bool { return g.metric("gleaner_store_write_errors_total") >= failures+2 })
	if sent := exp.proxy.Requests(isDelete); len(sent) > 0 {
		t.Errorf("%d DELETEs that could not be recorded", len(sent))
	}
	exp.limitFileSize(g, unix.RLIM_INFINITY)
	exp.assertAllTrue(g)
	g.awaitMetric(0, "gleaner_store_failing")
}

func TestFaultStoreCannotBeWrittenAtTheStart(t *testing.T) {
	for _, store := range []string{"new", "used"} {
		t.Run(store, func(t *testing.T) {
			exp := &expectations{testEnv: newTestEnv(t, bare)}
			if store == "used" {
				exp.start().stop()
			}
			exp.fill("x", 2)
			exp.wrapper = []string{"sh", "-c", `ulimit -S -f 0 && exec "$@"`, "sh"}
			g := exp.launch()
			exp.await("a second try", func() bool { return len(g.logs("cannot open the store")) >= 2 || !g.Running() })
			failing, health := g.metric("gleaner_store_failing"), g.status("/healthz")
			if failing != 1 || health != 200 || len(exp.proxy.Requests(isDelete)) > 0 {
				t.Errorf("gleaner_store_failing is %v, and /healthz %d", failing, health)
			}
			exp.limitFileSize(g, unix.RLIM_INFINITY)
			g.awaitReady()
			exp.assertAllTrue(g)
			if g.metric("gleaner_store_resets_total") != 0 {
				t.Error("the store was wrongly treated as damaged")
			}
		})
	}
}

// useTmpfs puts the store on a 4 MiB tmpfs that only gleaner can see. The shell script prepare runs before
// gleaner starts. The returned function runs another script in gleaner's mount namespace.
func (env *testEnv) useTmpfs(prepare string) func(g *gleaner, script string) {
	if _, err := process.Run(env.Context(), "unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", env.dir); err != nil {
		env.Skip("this needs user namespaces: ", err)
	}
	disk := filepath.Join(env.dir, "disk")
	env.must(os.Mkdir(disk, 0o700))
	env.store, env.extraEnv = filepath.Join(disk, "gleaner.db"), append(env.extraEnv, "DISK="+disk)
	env.wrapper = []string{
		"unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=4m tmpfs "$DISK" && { ` + prepare + `; exec "$@"; }`, "sh",
	}
	return func(g *gleaner, script string) {
		env.Helper()
		pid := strconv.Itoa(g.Pid())
		_, err := process.Run(env.Context(), "nsenter", "-t", pid, "--user", "--mount", "--preserve-credentials", "env",
			"DISK="+disk, "sh", "-c", script)
		env.must(err)
		// Later gleaner commands must reach the daemon's socket through the daemon's own root in /proc.
		env.store = filepath.Join("/proc", pid, "root", disk, "gleaner.db")
	}
}

const (
	fillDisk = `! cat /dev/zero >"$DISK/filler"`
	freeDisk = `rm "$DISK/filler"`
)

func TestFaultFileSystemTakesNoWriteAtTheStart(t *testing.T) {
	for name, disk := range map[string]struct{ damage, repair, cause string }{
		"full":      {fillDisk, freeDisk, "no space left on device"},
		"read-only": {`mount -o remount,bind,ro "$DISK"`, `mount -o remount,bind,rw "$DISK"`, "read-only file system"},
	} {
		t.Run(name, func(t *testing.T) {
			exp := &expectations{testEnv: newTestEnv(t, bare)}
			run := exp.useTmpfs(disk.damage)
			exp.fill("x", 2)
			g := exp.launch()
			exp.assertContains(g.awaitLog("cannot open the store").Error, disk.cause)
			exp.await("a second try", func() bool { return len(g.logs("cannot open the store")) >= 2 || !g.Running() })
			if sent := exp.proxy.Requests(isDelete); len(sent) > 0 {
				t.Errorf("%d DELETEs that could not be recorded", len(sent))
			}
			run(g, disk.repair)
			g.awaitReady()
			exp.assertAllTrue(g)
			g.awaitMetric(0, "gleaner_store_resets_total")
		})
	}
}

func TestFaultFileSystemFillsUp(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	run := exp.useTmpfs("true")
	g := exp.start()
	run(g, fillDisk)
	// Create many objects, because the first few records still fit in the file's free pages.
	exp.fill("x", 20)
	exp.assertContains(g.awaitLog("cannot write the store").Error, "no space left on device")
	run(g, freeDisk)
	exp.assertAllTrue(g)
	g.awaitMetric(0, "gleaner_store_resets_total")
}

func TestFaultStoreIsTruncatedWhileInUse(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	g := exp.start()
	exp.must(os.Truncate(exp.store, 0))
	exp.fill("x", 3)
	exp.assertAllTrue(g)
	g.awaitMetric(1, "gleaner_store_resets_total")
}

func TestLeaderWithAFullDiskHandsOverOnlyToAStandbyThatHasRoom(t *testing.T) {
	env := newTestEnv(t, bare)
	leader, _ := env.replica("leader")
	leader.awaitLog("the caches are filled")
	standby, standbyProxy := env.replica("standby")
	env.limitFileSize(standby, 0)
	env.limitFileSize(leader, 0)
	jobs := env.createDue("due", 1)
	env.await("the leader to ask", func() bool {
		return env.leaseAnnotation("handover.gleaner/from") != "" || !leader.Running()
	})
	reads := func() int {
		return len(standbyProxy.Requests(func(r proxy.Request) bool { return r.Is("leases", "get") }))
	}
	before := reads()
	env.await("the standby to see that", func() bool { return reads() > before+5 || !leader.Running() })
	if !leader.Running() || standby.metric("gleaner_leader") != 0 {
		t.Fatal("the Lease went to a standby whose disk is full too")
	}

	env.limitFileSize(standby, unix.RLIM_INFINITY)
	leader.awaitExit(1)
	env.assertContains(leader.Output(), "cannot write the store, and so gave Lease")
	env.awaitGone(jobs...)
}

func TestFaultOutboxFillsTheDiskWhileTheSinkIsDown(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	seed := filepath.Join(exp.dir, "seed.db")
	exp.fillOutbox(seed, 1000, 400)
	run := exp.useTmpfs(`cp "` + seed + `" "$DISK/gleaner.db"`)
	repair := exp.breakSink()
	g := exp.start(exp.archiveFlag(), "--archive-outcomes=none")
	run(g, fillDisk)
	exp.fill("x", 20)
	exp.assertContains(g.awaitLog("cannot write the store").Error, "no space left on device")
	repair()
	exp.awaitGone(exp.gone...)
	g.awaitMetric(0, "gleaner_store_failing")
}
