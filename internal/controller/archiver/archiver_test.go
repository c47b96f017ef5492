package archiver

import (
	"strings"
	"testing"
	"time"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/stage"
	"gleaner/internal/object"
)

func TestWorkloadThatHasSettledIsNotSaidToKeepChanging(t *testing.T) {
	for ago, want := range map[time.Duration]bool{0: true, time.Hour: false} {
		p := &progress{archived: &object.Object{}, versions: manyVersions, requestedAt: time.Now().Add(-ago)}
		a := &Archiver{env: &stage.Env{Clock: clock.Real{}}, requested: map[object.Key]*progress{{}: p}}
		if obstacle := a.Obstacle(object.Key{}); strings.Contains(obstacle, "keeps changing") != want {
			t.Errorf("%v after the last change, the obstacle is %q", ago, obstacle)
		}
	}
}
