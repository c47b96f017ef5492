package store

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Whatever texts and times a record, a note and a deletion hold, they are the same after a restart.
// A time that the file cannot hold becomes the nearest that it can, so a far deadline never becomes a near one.
func FuzzRecords(f *testing.F) {
	f.Add("train", "There is no Job.", epoch.Unix(), uint64(1), []byte(`{"kind":"Service"}`), uint8(0))
	f.Add("a/b\x00", "\xff", int64(1)<<40, uint64(1)<<63, []byte(`"\u0001\u0002\u0003\u0004\u0005"`), uint8(255))
	f.Add(string(bytes.Repeat([]byte("x"), 200)), "", int64(-1)<<40, uint64(0), []byte{}, uint8(255))
	f.Fuzz(func(t *testing.T, name, text string, seconds int64, fingerprint uint64, manifest []byte, repeats uint8) {
		// Repeats reach the sizes at which a key is shortened and a manifest is compressed.
		name = string(bytes.Repeat([]byte(name[:min(len(name), 256)]), int(repeats)+1))
		manifest = append([]byte("{"), bytes.Repeat(manifest[:min(len(manifest), 256)], int(repeats))...)
		first, last := time.Time{}, time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
		seconds %= 1 << 60
		with := func(at time.Time) (Note, Deletion) {
			r := record("service", 1)
			r.Name, r.Message, r.Rule, r.Since, r.DeleteAt, r.Fingerprint = name, text, text, at, at, fingerprint
			return Note{Ref: r.Ref, UID: r.UID, SeenParents: text, NoticeSince: at},
				Deletion{Record: r, At: epoch, Manifest: manifest, FailureReason: text}
		}
		s := newFixture(t)
		note, deletion := with(time.Unix(seconds, 0).In(time.FixedZone("", 3600)))
		s.Put(deletion.Record)
		s.PutNote(note)
		s.Begin(deletion)
		s.Complete(deletion)
		s.restart()

		note, deletion = with(time.Unix(min(max(seconds, first.Unix()), last.Unix()), 0))
		gotRecord, recordErr := s.PendingRecord(note.Ref)
		gotNote, noteErr := s.NoteOf(note.Ref)
		gotDeletion, deletionErr := s.LastDeletion(note.Ref)
		s.must(errors.Join(recordErr, noteErr, deletionErr))
		diff := cmp.Diff(&deletion.Record, gotRecord) + cmp.Diff(&note, gotNote) + cmp.Diff(&deletion, gotDeletion)
		if diff != "" {
			t.Error(diff)
		}
	})
}

// A record that is damaged, or found under another key, never decodes to another value.
func FuzzDamagedRecord(f *testing.F) {
	f.Add("train", "train", uint16(0), uint8(0), []byte{})
	f.Add("train", "other", uint16(0), uint8(0), []byte{})
	f.Add("train", "train", uint16(30), uint8(1), []byte("x"))
	f.Add("train", "train", uint16(3), uint8(255), []byte{})
	f.Add("", "", uint16(0), uint8(4), []byte{0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, name, foundAs string, at uint16, cut uint8, patch []byte) {
		want, other := record("service", 1), record("service", 1)
		want.Name, other.Name = name, foundAs
		healthy := seal(pendingBucket, []byte(want.key()), encode(want))
		start := int(at) % (len(healthy) + 1)
		damaged := bytes.Join([][]byte{healthy[:start], healthy[min(start+int(cut), len(healthy)):]}, patch)
		got, err := decode[Record](pendingBucket, []byte(other.key()), damaged)
		// The checksum does not cover where the key ends, so it misses bytes that move from the key to the body.
		// They would have to jump over the checksum, which lies between the two on disk.
		hasOnlyMoved := len(damaged) >= 4 && other.key()+string(damaged[4:]) == want.key()+string(healthy[4:])
		switch {
		case name == foundAs && bytes.Equal(damaged, healthy), hasOnlyMoved && err == nil:
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("the record that was written gives %v, %s", err, diff)
			}
		case !errors.Is(err, ErrDamaged):
			t.Errorf("a damaged record gives %+v, %v", got, err)
		}
	})
}
