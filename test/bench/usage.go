package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"gleaner/test/process"
)

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMiB returns the peak resident memory of a running process, including mapped files.
func peakMiB(p *process.Process) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	match := highWaterMark.FindSubmatch(status)
	if match == nil {
		return 0, fmt.Errorf("cannot read the peak memory: %w", err)
	}
	kB, err := strconv.ParseFloat(string(match[1]), 64)
	return kB / 1024, err
}

var ownMemoryCgroup = regexp.MustCompile(`(?m)^\d+:memory:(.*)$`)

// memoryCap returns a command that runs its arguments in a cgroup whose memory is capped. With cgroup v1
// it creates that cgroup below its own, which needs root. With cgroup v2 it leaves that to systemd.
func memoryCap(bytes int) (wrapper []string, remove func(), err error) {
	cgroups, err := os.ReadFile("/proc/self/cgroup")
	own := ownMemoryCgroup.FindSubmatch(cgroups)
	if own == nil {
		return []string{
			"systemd-run", "--user", "--scope", "--quiet", fmt.Sprint("--property=MemoryMax=", bytes),
			"--property=MemorySwapMax=0",
		}, func() {}, err
	}
	dir, err := os.MkdirTemp("/sys/fs/cgroup/memory"+string(own[1]), "gleaner-bench-")
	if err != nil {
		return nil, nil, fmt.Errorf("cannot create a cgroup: %w", err)
	}
	remove = func() { _ = os.Remove(dir) }
	err = errors.Join(os.WriteFile(dir+"/memory.limit_in_bytes", []byte(strconv.Itoa(bytes)), 0o600),
		os.WriteFile(dir+"/memory.swappiness", []byte("0"), 0o600))
	if err != nil {
		remove()
		return nil, nil, fmt.Errorf("cannot cap a cgroup's memory: %w", err)
	}
	return []string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, dir}, remove, nil
}
