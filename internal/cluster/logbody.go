package cluster

import (
	"bytes"
	"fmt"
	"regexp"
)

// keptBytes is longer than any error that the kubelet puts into a log's body, unless that quotes a line of the file.
const keptBytes = 2048

// The kubelet sends the status 200 before it opens a log, so any later error is the end of the body, with no line end
// after it. Only readFailed can follow a part of the log.
var (
	containerRemoved = regexp.MustCompile(`^unable to retrieve container logs for \S+$`)
	fileRemoved      = regexp.MustCompile(
		`^failed to (try resolving symlinks in path|open log file) ".*: no such file or directory$`)
	firstLineUnreadable = regexp.MustCompile(`^failed to get parse function: `)
	openFailed          = regexp.MustCompile(`^container status is nil$|` +
		`^failed to (try resolving symlinks in path|open log file|tail -?\d+ lines of log file|seek \d+ in log file) "`)
	readFailed = regexp.MustCompile(`failed to read log file "[^\n]*$`)
)

// logBody watches a log of any size go by.
type logBody struct {
	// stamps has seen the timestamps. The other fields are about the log without them.
	stamps logStamps
	// sought is no longer than keptBytes.
	sought []byte
	size   int64
	// afterSought is the offset after the last copy of sought, and afterLineEnd that after the last line end, or 0.
	afterSought, afterLineEnd int64
	// lastLine holds the first keptBytes after the last line end, and end the last keptBytes of all.
	lastLine, end []byte
}

func (b *logBody) Write(data []byte) (int, error) {
	rest := data
	if i := bytes.LastIndexByte(data, '\n'); i >= 0 {
		b.afterLineEnd, b.lastLine, rest = b.size+int64(i+1), b.lastLine[:0], data[i+1:]
	}
	b.lastLine = append(b.lastLine, rest[:min(len(rest), keptBytes-len(b.lastLine))]...)
	b.size += int64(len(data))
	b.end = append(b.end, data...)
	if i := bytes.LastIndex(b.end, b.sought); i >= 0 && len(b.sought) > 0 {
		b.afterSought = b.size - int64(len(b.end)-i-len(b.sought))
	}
	b.end = b.end[:copy(b.end, b.end[max(len(b.end)-keptBytes, 0):])]
	return len(data), nil
}

// hasSought reports whether the log has come as far as its last lines. More lines may follow those only if it grows.
// A torn line always may, because the kubelet does not count that among the last lines.
func (b *logBody) hasSought(grows bool) bool {
	if len(b.sought) == 0 {
		return b.size == 0
	}
	if b.stamps.sought != "" && (!b.stamps.found || b.afterSought <= b.stamps.soughtAt) { // guard: log-reaches-last-stamp
		return false
	}
	return b.afterSought > 0 && (grows || b.afterLineEnd <= b.afterSought)
}

// kubeletError returns the error that the body ends in, or seems to.
func (b *logBody) kubeletError() error {
	var onlyLine []byte
	if b.afterLineEnd == 0 {
		onlyLine = b.lastLine
	}
	switch {
	case containerRemoved.Match(onlyLine), fileRemoved.Match(onlyLine):
		return &NoLogError{Reason: string(onlyLine), Doubtful: containerRemoved.Match(onlyLine)}
	// The message quotes the file's first line. If that has no line end, there is no other.
	case firstLineUnreadable.Match(onlyLine) && bytes.HasSuffix(b.end, []byte(`"`)) &&
		!bytes.HasSuffix(b.end, []byte(`\n"`)):
		return &NoLogError{Reason: fmt.Sprintf("its file holds only a torn line: %.300s", onlyLine)}
	case firstLineUnreadable.Match(onlyLine), openFailed.Match(onlyLine):
		return fmt.Errorf("the kubelet could not read the log: %.300q", onlyLine)
	case readFailed.Match(b.end):
		return fmt.Errorf("the kubelet could not read the log: %.300q", readFailed.Find(b.end))
	}
	return nil
}

// endsLike reports whether two reads of a log end in the same line.
func (b *logBody) endsLike(other *logBody) bool {
	return b.stamps.current == other.stamps.current && b.size-b.afterLineEnd == other.size-other.afterLineEnd &&
		bytes.Equal(b.lastLine, other.lastLine)
}
