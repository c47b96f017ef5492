package audit

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gleaner/store"
)

// All that a reader needs to find the gaps is in the files' names, so it gets that from a few lists.

const (
	// folder cannot be the name of a namespace, or of a kind.
	folder     = "_audit"
	runsFolder = "runs"
	// fileTime starts the name of a file of entries. It is the time of the file's first entry, in UTC.
	fileTime = "2006-01-02/150405.000"
	markTime = "20060102T150405.000"
)

func day(at time.Time) string { return at.UTC().Format(time.DateOnly) }

func tag(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

func storeTag(created time.Time) string { return tag(created.UTC().Format(time.RFC3339Nano)) }

// file is a file of entries. An earlier gleaner's has no store, and 0 lines.
type file struct {
	name string
	// namespace is set for a file of a namespace's copy.
	namespace string
	first     time.Time
	store     string
	lines     int
}

// fileName has a random suffix, so that no file is ever replaced.
func fileName(first, storeCreated time.Time, lines int) string {
	return fmt.Sprintf("%s/%s-%s-%d-%s.jsonl",
		folder, first.UTC().Format(fileTime), storeTag(storeCreated), lines, rand.Text()[:8])
}

// parseFile leaves zero what the name does not tell.
func parseFile(day, name string) file {
	f, fields := file{name: folder + "/" + day + "/" + name}, strings.Split(name, "-")
	f.first, _ = time.Parse(fileTime, day+"/"+fields[0])
	if len(fields) == 4 {
		f.store = fields[1]
		f.lines, _ = strconv.Atoi(fields[2])
	}
	return f
}

// runID is what the trail knows of a store.Run. Its texts are tags.
type runID struct {
	start          time.Time
	release, store string
	place          store.Place
}

// hasLease is false for a run whose series is its store.
func (r runID) hasLease() bool { return r.place.Series != r.store }

// mark is an empty file. It says that the trail has a run's deletions up to a time or, if the run has ended, all.
type mark struct {
	runID
	upTo  time.Time
	ended bool
}

func markName(r store.Run, upTo time.Time, ended bool) string {
	state := "open"
	if ended {
		state = "ended"
	}
	return folder + "/" + runsFolder + "/" + strings.Join([]string{
		r.Start.UTC().Format(markTime), tag(r.Release), storeTag(r.Store), tag(r.Series), strconv.Itoa(r.Number),
		upTo.UTC().Format(markTime), state,
	}, "-")
}

func parseMark(name string) (m mark, isMark bool) {
	fields := strings.Split(name, "-")
	if len(fields) != 7 {
		return m, false
	}
	start, startErr := time.Parse(markTime, fields[0])
	number, numberErr := strconv.Atoi(fields[4])
	upTo, upToErr := time.Parse(markTime, fields[5])
	id := runID{start, fields[1], fields[2], store.Place{Series: fields[3], Number: number}}
	return mark{id, upTo, fields[6] == "ended"}, startErr == nil && numberErr == nil && upToErr == nil
}
