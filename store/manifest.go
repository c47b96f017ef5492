package store

import (
	"bytes"
	"compress/gzip"
	"io"
	"iter"
)

// storedDeletion is a Deletion as it is on disk. JSON spends six bytes on a control character, so
// a manifest that is full of escapes is compressed. No manifest then takes much more room than its object.
type storedDeletion struct {
	Deletion
	// Gzipped is set in place of Manifest.
	Gzipped []byte `cbor:"23,keyasint,omitempty"`
}

func (d Deletion) stored() storedDeletion {
	const minEscapes, maxBytesPerEscape = 1000, 20
	d.Record, d.At = d.storable(), storable(d.At)
	if escapes := bytes.Count(d.Manifest, []byte(`\`)); escapes < max(minEscapes, len(d.Manifest)/maxBytesPerEscape) {
		return storedDeletion{Deletion: d}
	}
	var gzipped bytes.Buffer
	// Writing to a bytes.Buffer cannot fail.
	w := gzip.NewWriter(&gzipped)
	_, _ = w.Write(d.Manifest)
	_ = w.Close()
	d.Manifest = nil
	return storedDeletion{d, gzipped.Bytes()}
}

func (d storedDeletion) whole() (Deletion, error) {
	if d.Gzipped == nil {
		return d.Deletion, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(d.Gzipped))
	if err == nil {
		d.Manifest, err = io.ReadAll(r)
	}
	return d.Deletion, err
}

func (d storedDeletion) withoutManifest() (Deletion, error) {
	d.Manifest = nil
	return d.Deletion, nil
}

func scanDeletions(
	s *Store, bucket string, from []byte, unpack func(storedDeletion) (Deletion, error),
) iter.Seq2[Deletion, error] {
	return func(yield func(Deletion, error) bool) {
		for stored, err := range scan[storedDeletion](s, bucket, from) {
			var d Deletion
			if err == nil {
				d, err = unpack(stored)
			}
			if !yield(d, err) {
				return
			}
		}
	}
}
