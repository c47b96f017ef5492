package cluster

import (
	"bytes"
	"io"
	"regexp"
)

const longestStamp = len("2006-01-02T15:04:05.000000000+07:00 ")

var timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d) $`)

// logStamps takes the kubelet's timestamps out of a log. They tell a line from an earlier one with the same text.
type logStamps struct {
	out io.Writer
	// start holds the first bytes of a line, until it is clear whether they are a timestamp.
	start  []byte
	inLine bool
	// written counts the bytes that have gone to out.
	written int64

	// current is the timestamp of the last line, or empty.
	current string
	// last is the last timestamp, unless that is on the first line. The last lines of a log can begin in the middle of a
	// line, and the kubelet then puts a timestamp where the whole log has none.
	last string
	// soughtAt is the offset in out of the first line with the timestamp sought, if that has been found.
	sought   string
	soughtAt int64
	found    bool
}

func (s *logStamps) Write(data []byte) (int, error) {
	plain := make([]byte, 0, len(s.start)+len(data))
	for rest := data; len(rest) > 0; {
		if s.inLine {
			line, after, ends := bytes.Cut(rest, []byte{'\n'})
			plain, rest = append(plain, line...), after
			if ends {
				plain, s.inLine = append(plain, '\n'), false
			}
			continue
		}
		next := rest[0]
		s.start, s.current, rest = append(s.start, next), "", rest[1:]
		if next != ' ' && next != '\n' && len(s.start) < longestStamp {
			continue
		}
		if timestamp.Match(s.start) {
			s.note(string(s.start), s.written+int64(len(plain)))
		} else {
			plain = append(plain, s.start...)
		}
		s.start, s.inLine = s.start[:0], next != '\n'
	}
	s.written += int64(len(plain))
	_, err := s.out.Write(plain)
	return len(data), err
}

func (s *logStamps) note(stamp string, offset int64) {
	s.current = stamp
	if offset > 0 {
		s.last = stamp
	}
	if stamp == s.sought && !s.found {
		s.soughtAt, s.found = offset, true
	}
}

// flush writes a last line that is too short to have shown whether it has a timestamp.
func (s *logStamps) flush() error {
	_, err := s.out.Write(s.start)
	return err
}
