package survey

import (
	"fmt"
	"io"
	"time"
)

// Progress says how far a survey has come. On a terminal it rewrites one line, and elsewhere it writes a few.
type Progress struct {
	out        io.Writer
	isTerminal bool
	last       time.Time
}

// NewProgress returns a Progress that writes to out.
func NewProgress(out io.Writer, isTerminal bool) *Progress {
	return &Progress{out: out, isTerminal: isTerminal}
}

const eraseLine = "\r\x1b[K"

// stage is always shown.
func (p *Progress) stage(format string, args ...any) {
	p.last = time.Now()
	if p.isTerminal {
		_, _ = fmt.Fprintf(p.out, eraseLine+format, args...)
	} else {
		_, _ = fmt.Fprintf(p.out, format+"\n", args...)
	}
}

// step is shown only if nothing has been for a while.
func (p *Progress) step(format string, args ...any) {
	pause := 3 * time.Second
	if p.isTerminal {
		pause = 100 * time.Millisecond
	}
	if time.Since(p.last) >= pause {
		p.stage(format, args...)
	}
}

func (p *Progress) end() {
	if p.isTerminal {
		_, _ = io.WriteString(p.out, eraseLine)
	}
}
