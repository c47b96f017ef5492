package hold

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/cluster/clock"
)

func TestWhichPolicyMayDelete(t *testing.T) {
	// A letter starts a leader with that policy. A duration lets that time pass, and the leader renew its Lease.
	for steps, mayDelete := range map[string]bool{
		"A":                           false,
		"A 14m":                       false,
		"A 16m":                       true,
		"A 16m A":                     true,
		"A 1m nobody 24h A":           false,
		"A 1m nobody 24h A 16m":       true,
		"A 10m A 6m":                  true,
		"A 16m B":                     false,
		"A 16m B 10m A":               true,
		"A 16m B 16m A":               false,
		"A 16m B 10m C 10m":           false,
		"A 16m B 10m A 10m B":         false,
		"A 16m B 10m dry-run 10m B":   false,
		"dry-run 16m A":               false,
		"A 16m dry-run 16m A":         true,
		"A 16m B pause 16m unpause A": true,
		"A pause 16m unpause 1s":      true,
		"A 16m delete-lease 1s":       true,
		"A 10m delete-lease 1s A 6m":  true,
		"A 16m delete-lease A":        false,
		"A-without-hold A":            true,
		"A 1m A-without-hold":         true,
		"A 16m B-without-hold A":      false,
		"A 10m spoil-the-time 1s 10m": false,
		"A 10m spoil-the-time 1s 16m": true,
	} {
		var lease metav1.ObjectMeta
		var leader *Hold
		var isPaused bool
		now := &clock.Stopped{At: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
		for step := range strings.FieldsSeq(steps) {
			switch passes, err := time.ParseDuration(step); {
			case err == nil:
				now.At = now.At.Add(passes)
			case step == "pause", step == "unpause":
				isPaused = step == "pause"
				continue
			case step == "nobody":
				leader = nil
			case step == "delete-lease":
				lease = metav1.ObjectMeta{}
				continue
			case step == "spoil-the-time":
				lease.Annotations[sinceKey] = "soon"
				continue
			default:
				config := Config{Policy: step[:1], Period: 15 * time.Minute, DryRun: step == "dry-run"}
				if strings.HasSuffix(step, "without-hold") {
					config.Period = 0
				}
				leader = New(config, now, slog.New(slog.DiscardHandler))
			}
			if leader == nil {
				continue
			}
			leader.Saw(Read(&lease))
			Write(&lease, leader.Next(Read(&lease), isPaused))
			leader.Wrote(Read(&lease))
		}
		if leader.AllowsDeleting() != mayDelete || leader.Until().IsZero() != mayDelete {
			t.Errorf("after %q, may it delete? Want %v; the Lease has %v", steps, mayDelete, lease.Annotations)
		}
	}
}
