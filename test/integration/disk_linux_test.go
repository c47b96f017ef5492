package integration

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gleaner/test/process"
)

// limitFiles makes every write past the given offset fail for a process, as a full disk does. It needs no root.
func (s *scene) limitFiles(g *gleaner, bytes uint64) {
	s.must(unix.Prlimit(g.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
}

func TestFaultDiskIsFull(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	g := c.start()
	c.limitFiles(g, 0)
	c.fill("x", 3)
	g.awaitMetric(1, "gleaner_store_failing")
	g.awaitLog("cannot write the store")
	time.Sleep(2 * grace)
	if sent := c.proxy.Requests(isDelete); len(sent) > 0 || g.metric("gleaner_store_write_errors_total") == 0 {
		t.Errorf("%d DELETEs that could not be recorded", len(sent))
	}
	c.limitFiles(g, unix.RLIM_INFINITY)
	c.assertAllTrue(g)
	g.awaitMetric(0, "gleaner_store_failing")
}

func TestFaultStoreCannotBeWrittenAtTheStart(t *testing.T) {
	for _, store := range []string{"new", "used"} {
		t.Run(store, func(t *testing.T) {
			c := &cast{scene: newScene(t, bare)}
			if store == "used" {
				c.start().stop()
			}
			c.fill("x", 2)
			c.wrapper = []string{"sh", "-c", `ulimit -S -f 0 && exec "$@"`, "sh"}
			g := c.launch()
			c.await("a second try", func() bool { return len(g.logs("cannot open the store")) >= 2 || !g.Running() })
			if failing, health := g.metric("gleaner_store_failing"), g.status("/healthz"); failing != 1 || health != 200 || len(c.proxy.Requests(isDelete)) > 0 {
				t.Errorf("gleaner_store_failing is %v, and /healthz %d", failing, health)
			}
			c.limitFiles(g, unix.RLIM_INFINITY)
			g.awaitReady()
			c.assertAllTrue(g)
			if g.metric("gleaner_store_resets_total") != 0 {
				t.Error("the store was taken for damaged")
			}
		})
	}
}

// onOwnDisk puts the store on a tmpfs of 4 MiB that only gleaner sees, and runs prepare there first.
// It returns a function that runs a script on that disk later.
func (s *scene) onOwnDisk(prepare string) func(g *gleaner, script string) {
	if _, err := process.Run(s.Context(), "unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", s.dir); err != nil {
		s.Skip("this needs user namespaces: ", err)
	}
	disk := filepath.Join(s.dir, "disk")
	s.must(os.Mkdir(disk, 0o700))
	s.store, s.env = filepath.Join(disk, "gleaner.db"), append(s.env, "DISK="+disk)
	s.wrapper = []string{"unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=4m tmpfs "$DISK" && { ` + prepare + `; exec "$@"; }`, "sh"}
	return func(g *gleaner, script string) {
		s.Helper()
		pid := strconv.Itoa(g.Pid())
		_, err := process.Run(s.Context(), "nsenter", "-t", pid, "--user", "--mount", "--preserve-credentials", "env", "DISK="+disk, "sh", "-c", script)
		s.must(err)
		// Commands reach the daemon's socket through its view of the file system.
		s.store = filepath.Join("/proc", pid, "root", disk, "gleaner.db")
	}
}

const (
	fillDisk = `! cat /dev/zero >"$DISK/filler"`
	freeDisk = `rm "$DISK/filler"`
)

func TestFaultFileSystemTakesNoWriteAtTheStart(t *testing.T) {
	for name, disk := range map[string]struct{ spoil, mend, cause string }{
		"full":      {fillDisk, freeDisk, "no space left on device"},
		"read-only": {`mount -o remount,bind,ro "$DISK"`, `mount -o remount,bind,rw "$DISK"`, "read-only file system"},
	} {
		t.Run(name, func(t *testing.T) {
			c := &cast{scene: newScene(t, bare)}
			run := c.onOwnDisk(disk.spoil)
			c.fill("x", 2)
			g := c.launch()
			c.assertContains(g.awaitLog("cannot open the store").Error, disk.cause)
			c.await("a second try", func() bool { return len(g.logs("cannot open the store")) >= 2 || !g.Running() })
			if sent := c.proxy.Requests(isDelete); len(sent) > 0 {
				t.Errorf("%d DELETEs that could not be recorded", len(sent))
			}
			run(g, disk.mend)
			g.awaitReady()
			c.assertAllTrue(g)
			g.awaitMetric(0, "gleaner_store_resets_total")
		})
	}
}

func TestFaultFileSystemFillsUp(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	run := c.onOwnDisk("true")
	g := c.start()
	run(g, fillDisk)
	// The file's free pages take the first few records.
	c.fill("x", 20)
	c.assertContains(g.awaitLog("cannot write the store").Error, "no space left on device")
	run(g, freeDisk)
	c.assertAllTrue(g)
	g.awaitMetric(0, "gleaner_store_resets_total")
}

func TestFaultStoreIsTruncatedWhileInUse(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	g := c.start()
	c.must(os.Truncate(c.store, 0))
	c.fill("x", 3)
	c.assertAllTrue(g)
	g.awaitMetric(1, "gleaner_store_resets_total")
}
