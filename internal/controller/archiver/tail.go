package archiver

import (
	"fmt"
	"io"
	"os"
)

// tail keeps the last limit bytes that are written to it.
// It uses a temporary file as a ring, so that a log of any size takes no memory.
type tail struct {
	limit int64
	// file is nil until the first write.
	file    *os.File
	written int64
}

func (t *tail) Write(data []byte) (n int, err error) {
	if t.file == nil {
		if t.file, err = os.CreateTemp("", "gleaner-log-"); err != nil {
			return 0, fmt.Errorf("%w: %w", errSink, err)
		}
		// The open file lives on without a name, so a crash leaves no tenant's log behind.
		// Windows refuses this, and close removes the file.
		_ = os.Remove(t.file.Name())
	}
	return t.inRing(data, t.written, func(part []byte, at int64) (int, error) {
		n, err := t.file.WriteAt(part, at)
		t.written += int64(n)
		if err != nil {
			err = fmt.Errorf("%w: %w", errSink, err)
		}
		return n, err
	})
}

// inRing reads or writes data at a position in the log, in as many parts as the ring calls for.
func (t *tail) inRing(data []byte, position int64, do func([]byte, int64) (int, error)) (done int, err error) {
	for done < len(data) && err == nil {
		at := (position + int64(done)) % t.limit
		var n int
		n, err = do(data[done:][:min(int64(len(data)-done), t.limit-at)], at)
		done += n
	}
	return done, err
}

func (t *tail) dropped() int64 { return max(t.written-t.limit, 0) }

// note is empty if the whole log was kept.
func (t *tail) note() string {
	if t.dropped() == 0 {
		return ""
	}
	return fmt.Sprintf("This log was truncated: its first %d bytes were left out, because --archive-max-log is %d bytes.",
		t.dropped(), t.limit)
}

// content returns what was kept. If that is not the whole log, its first line says so.
func (t *tail) content() *io.SectionReader {
	kept := keptLog{tail: t}
	if t.dropped() > 0 {
		kept.heading = "[gleaner] " + t.note() + "\n"
	}
	return io.NewSectionReader(kept, 0, int64(len(kept.heading))+t.written-t.dropped())
}

type keptLog struct {
	tail    *tail
	heading string
}

func (k keptLog) ReadAt(data []byte, offset int64) (int, error) {
	headingSize := int64(len(k.heading))
	fromHeading := copy(data, k.heading[min(offset, headingSize):])
	n, err := k.tail.inRing(data[fromHeading:], k.tail.dropped()+max(offset-headingSize, 0), k.tail.file.ReadAt)
	return fromHeading + n, err
}

// close gives the disk space back.
func (t *tail) close() {
	if t.file != nil {
		_ = t.file.Close()
		_ = os.Remove(t.file.Name())
	}
}
