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

// peakMiB is a running process's peak resident memory, mapped files included.
func peakMiB(p *process.Process) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	match := highWaterMark.FindSubmatch(status)
	if match == nil {
		return 0, fmt.Errorf("cannot read the peak memory: %w", err)
	}
	kB, err := strconv.ParseFloat(string(match[1]), 64)
	return kB / 1024, err
}

// cpuSeconds is the processor time of a running process. It is NaN, which meets no target, if that cannot be read.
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

// childrenSeconds is the processor time of all the programs that have been run to their end.
func childrenSeconds() float64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) != nil {
		return math.NaN()
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
