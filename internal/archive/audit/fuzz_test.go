package audit

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner/internal/archive/sink"
	"gleaner/internal/report"
)

// A trail gives back what was written. A file that is cut short gives no other deletion than those, and a stray line
// hides none of them in silence.
func FuzzTrailFile(f *testing.F) {
	f.Add("There is no Job.", uint16(0), "")
	f.Add("\"}\n{\u2028", uint16(300), `{"uid":`)
	f.Add("", uint16(1), "\x00\x00")
	f.Add("", uint16(0), "}")
	at, dir := time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC), f.TempDir()
	file := filepath.Join(dir, folder, at.Format(fileTime)+"-AAAAAAAA.jsonl")
	url, err := sink.ParseURL("file://" + dir)
	if err != nil {
		f.Fatal(err)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		f.Fatal(err)
	}
	read := func(t *testing.T, data []byte) (items []report.Item, complained bool) {
		s, err := url.Open(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, data, 0o600); err != nil {
			t.Fatal(err)
		}
		coverage, err := Read(t.Context(), s, at, time.Time{}, func(report.Item) bool { return true },
			func(item report.Item) { items = append(items, item) })
		return items, err != nil || len(coverage.Gaps) > 0
	}
	f.Fuzz(func(t *testing.T, message string, cut uint16, stray string) {
		var written []report.Item
		var lines [][]byte
		for _, name := range []string{"a", "b"} {
			item := report.Item{Kind: "Job", FlagKind: "job", Namespace: "batch", Name: name, UID: "uid-of-" + name,
				Message: strings.ToValidUTF8(message, "?"), DeletedAt: at}
			line, err := json.Marshal(entry{Item: item, KindName: item.FlagKind})
			if err != nil {
				t.Fatal(err)
			}
			written, lines = append(written, item), append(lines, append(line, '\n'))
		}
		whole := bytes.Join(lines, nil)
		if got, complained := read(t, whole); complained || !slices.Equal(got, written) {
			t.Fatalf("%q gives %+v", whole, got)
		}
		start := whole[:int(cut)%len(whole)]
		if got, _ := read(t, start); len(got) > len(written) || !slices.Equal(got, written[:len(got)]) {
			t.Errorf("%q gives %+v", start, got)
		}
		interrupted := bytes.Join(lines, []byte(stray+"\n"))
		got, complained := read(t, interrupted)
		if !complained && (!slices.Contains(got, written[0]) || !slices.Contains(got, written[1])) {
			t.Errorf("%q gives only %+v, without a word", interrupted, got)
		}
	})
}
