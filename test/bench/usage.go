package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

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

// cpuSeconds returns the CPU time of a running process. If the time cannot be read, it returns NaN, which fails every target.
func cpuSeconds(p *process.Process) float64 {
	const userField, ticksPerSecond = 13, 100
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid()))
	fields := strings.Fields(string(stat))
	var user, system float64
	if _, err := fmt.Sscan(strings.Join(fields[min(userField, len(fields)):], " "), &user, &system); err != nil {
		return math.NaN()
	}
	return (user + system) / ticksPerSecond
}

// childrenSeconds returns the total CPU time of all child processes that have exited.
func childrenSeconds() float64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) != nil {
		return math.NaN()
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
