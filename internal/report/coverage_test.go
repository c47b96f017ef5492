package report

import (
	"strings"
	"testing"
	"time"
)

func TestHistoryIsNotCalledCompleteFromATimeAfterItsEnd(t *testing.T) {
	since := time.Date(2030, 1, 31, 9, 0, 0, 5e8, time.UTC)
	for after, want := range map[time.Duration]bool{time.Hour: true, 0: true, -time.Hour: false} {
		c := Coverage{Since: since}
		c.EndAt(since.Add(after))
		text := strings.Join(c.Sentences(time.Time{}), " ")
		if strings.Contains(text, "complete since") != want || !strings.Contains(text, "until "+stamp(c.Until)) {
			t.Errorf("an end %v after the start gives %q", after, text)
		}
	}
}
