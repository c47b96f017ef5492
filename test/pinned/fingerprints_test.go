package pinned

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

// The store holds fingerprints, so a release that computed other ones would restart every grace period.
// This test needs no API server, which would give the objects random UIDs.
func TestFingerprintOfEveryOrphan(t *testing.T) {
	var text strings.Builder
	for _, enabled := range []kinds.Set{kinds.Default(), kinds.Builtin()} {
		reader := &object.Reader{Features: kinds.Features{Kinds: enabled, Funnel: true}}
		reader.Markers = object.DefaultMarkers()
		rules := &policy.Policy{Scope: policy.Scope{Kinds: enabled}, Settings: policy.Settings{
			OrphanGrace: time.Hour, MissingServiceTTL: time.Hour, StuckTTL: duration.Never, EvictedPodTTL: duration.Never,
			PodTTL: duration.Never, SidecarTTL: duration.Never, SupersededTTL: duration.Never,
			MaxTTL: duration.Never,
		}}
		facts, objects := index.New(), []*object.Object(nil)
		facts.MarkSynced(kinds.Service, "")
		addFixtures(func(raw f.Object) f.Object {
			gvk := f.TypeOf(inNamespace(raw))
			for _, kind := range enabled.With(kinds.Namespace) {
				if kind.Kind == gvk.Kind && kind.APIVersion() == gvk.GroupVersion().String() {
					o, err := reader.Read(kind, raw)
					must(t, err)
					facts.Put(o)
					objects = append(objects, o)
				}
			}
			return raw
		})
		for _, o := range objects {
			if v := rules.Evaluate(o, facts, policy.Memory{}, past); v.Timer.Fingerprint != 0 {
				fmt.Fprintf(&text, "%016x %s/%s %s\n", v.Timer.Fingerprint, o.Kind.Name, o.Name, v.Reason)
			}
		}
		text.WriteString("\n")
	}
	assertPinned(t, "fingerprints.txt", text.String())
}
