package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"gleaner/internal/config/duration"
)

// Drain is how far gleaner run --once has come.
type Drain struct {
	DryRun bool
	// Counted is whether every object has been evaluated once, so that Left is known.
	Counted bool
	// Done counts deletions by kind, and Failed holds the last error of each object that was given up.
	Done   map[string]int
	Failed map[string]string
	// InUse counts the orphans that the API server showed to be in use.
	InUse, Left int
	// GraceLeft is the time to the last deadline, and Rate the most deletes a second.
	GraceLeft time.Duration
	Rate      float64

	Over, BudgetSpent, Interrupted bool
}

func (d Drain) total() (n int) {
	for _, count := range d.Done {
		n += count
	}
	return n
}

// Summary is what a drain prints at its end.
func (d Drain) Summary() string {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(d.Done)) {
		kinds = append(kinds, fmt.Sprintf("%s %d", kind, d.Done[kind]))
	}
	text := fmt.Sprintf("%s %d", either(d.DryRun, "Would delete", "Deleted"), d.total())
	if len(kinds) > 0 {
		text += " (" + strings.Join(kinds, ", ") + ")"
	}
	text += fmt.Sprintf(", %d failed, %d found in use.\n", len(d.Failed), d.InUse)
	for _, name := range slices.Sorted(maps.Keys(d.Failed))[:min(len(d.Failed), 10)] {
		text += "  " + Printable(name+": "+d.Failed[name]) + "\n"
	}
	if len(d.Failed) > 10 {
		text += "  The log has the other failures.\n"
	}
	switch {
	case d.Interrupted:
		text += fmt.Sprintf("Stopped with %d left. Their grace periods are saved; "+
			"run the command again to continue.\n", d.Left)
	case d.BudgetSpent:
		text += fmt.Sprintf("--delete-budget is spent, with %d left. Run the command again in an hour.\n", d.Left)
	}
	return text
}

// lineEvery is how often progress is printed into a pipe.
const lineEvery = 5 * time.Second

// Progress shows a drain as a bar on a terminal, and as plain lines elsewhere.
type Progress struct {
	out io.Writer
	// bar is nil if out is not a terminal.
	bar *progressbar.ProgressBar

	mu               sync.Mutex
	started, printed time.Time
}

// NewProgress prints nothing until Show is called.
func NewProgress(out io.Writer, terminal bool) *Progress {
	p := &Progress{out: out}
	if terminal {
		// The bar's own estimate knows nothing of grace periods.
		p.bar = progressbar.NewOptions(1, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(24),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd())
	}
	return p
}

// Show reports d.
func (p *Progress) Show(d Drain) {
	if !d.Counted || d.Left == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, done, rate := time.Now(), d.total(), d.Rate
	if p.started.IsZero() {
		p.started = now
	}
	if elapsed := now.Sub(p.started); d.GraceLeft <= 0 && done > 0 && elapsed > time.Second {
		rate = min(rate, max(float64(done)/elapsed.Seconds(), 1))
	}
	left := max(d.GraceLeft, time.Duration(min(float64(d.Left)/rate, 1e9)*float64(time.Second)), time.Second)
	text := fmt.Sprintf("%d of %d done, about %s left", done, done+d.Left, duration.Format(left.Round(time.Second)))
	if p.bar != nil {
		p.bar.ChangeMax(done + d.Left)
		p.bar.Describe(text)
		_ = p.bar.Set(done)
	} else if now.Sub(p.printed) >= lineEvery {
		_, _ = fmt.Fprintln(p.out, text)
		p.printed = now
	}
}

// Beside returns a writer to w that first takes the bar off the screen. The next Show draws the bar again.
func (p *Progress) Beside(w io.Writer) io.Writer { return beside{p, w} }

type beside struct {
	*Progress
	w io.Writer
}

func (b beside) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bar != nil {
		_ = b.bar.Clear()
	}
	return b.w.Write(data)
}
