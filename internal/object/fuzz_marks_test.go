package object_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/agnivade/levenshtein"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/test/fixture"
)

func readerOfAllKinds() *object.Reader {
	return &object.Reader{Features: kinds.Features{Kinds: kinds.Builtin()}}
}

func trimmedBy(t *testing.T, reader *object.Reader, kind *kinds.Kind, raw fixture.Object) *object.Object {
	t.Helper()
	o, err := reader.Read(kind, fixture.In("batch", raw))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func serverTakesLabels(set map[string]string) bool {
	return len(metav1validation.ValidateLabels(set, nil)) == 0
}

// Whoever writes a mark, or nearly one, gets at least what was asked for, whatever else the object carries.
func FuzzMarks(f *testing.F) {
	f.Add(uint8(0), "gleaner/keep", "false", "gleaner/Keep", "no")
	f.Add(uint8(0), "gleaner/ttl", " 7D\n", "gleaner/ttl", "1h")
	f.Add(uint8(0), "Gleaner/TTL", "3 days", "gleaner/ttl", "0")
	f.Add(uint8(0), "gleanr/keep", "true", "gleaner/job", "train")
	f.Add(uint8(0), "example.com/keep", "true", "gleaner/keep", "FALSE")
	f.Add(uint8(1), "gleaner/failed-ttl", "never", "gleaner/succeeded-ttl", "2w")
	f.Add(uint8(2), "gleaner/ttl", "1h", "gleaner.io", "x")
	// The API server lowers an annotation's key before it checks it, so it takes the Kelvin sign and a dotted capital I.
	f.Add(uint8(0), "gleaner/\u212aeep", "true", "app", "a")
	f.Add(uint8(1), "gleaner/fa\u0130led-ttl", "never", "app", "a")
	reader := readerOfAllKinds()
	f.Fuzz(func(t *testing.T, which uint8, annotation, annotated, label, labelled string) {
		kind := []*kinds.Kind{kinds.Job, kinds.Namespace, kinds.ConfigMap}[which%3]
		meta := metav1.ObjectMeta{
			Name: "x", Annotations: map[string]string{annotation: annotated}, Labels: map[string]string{label: labelled},
		}
		if len(apivalidation.ValidateAnnotations(meta.Annotations, nil)) > 0 || !serverTakesLabels(meta.Labels) {
			return
		}
		marks := trimmedBy(t, reader, kind, &metav1.PartialObjectMetadata{ObjectMeta: meta}).Marks()
		ttls := map[*kinds.Kind]map[string]object.TTL{
			kinds.Job:       {object.TTLMark: marks.TTL},
			kinds.Namespace: {object.SucceededTTLMark: marks.SucceededTTL, object.FailedTTLMark: marks.FailedTTL},
		}[kind]
		mayBeMeant := false
		for _, pair := range [][2]string{{annotation, annotated}, {label, labelled}} {
			key, value := strings.ToLower(pair[0]), pair[1]
			isWithin := func(typos int) bool {
				return slices.ContainsFunc([]string{"keep", "ttl", "succeeded-ttl", "failed-ttl", "paused"},
					func(name string) bool { return levenshtein.ComputeDistance(key, "gleaner/"+name) <= typos })
			}
			mayBeMeant = mayBeMeant || strings.HasPrefix(key, "gleaner") || isWithin(2)
			isFollowed := false
			switch ttl, isTTL := ttls[key]; {
			case isTTL:
				asked, err := duration.Parse(value)
				isFollowed = ttl.Problem != "" || (err == nil && ttl.Set && ttl.Value >= asked)
			case key == object.KeepMark:
				isFollowed = strings.EqualFold(strings.TrimSpace(value), "false")
			default:
				isFollowed = key == object.JobLabel || key == object.DeleteAtKey ||
					(!strings.HasPrefix(key, "gleaner/") && !isWithin(1))
			}
			if !isFollowed && !marks.Protects() {
				t.Errorf("%+q=%q on a %s gives %+v", pair[0], value, kind.Kind, marks)
			}
		}
		if !mayBeMeant && (marks.Protects() || marks.TTL.Set) {
			t.Errorf("%q and %q are not for gleaner, but give %+v", annotation, label, marks)
		}
	})
}

var writtenTime = regexp.MustCompile(
	`^(\d{4})-(\d\d)-(\d\d)(?:[Tt ](\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?:[Zz]|([-+])(\d\d):(\d\d))?)?$`)

// timeByHand reads an expiry, to the second, without time.Parse.
func timeByHand(text string) (_ time.Time, isClear bool) {
	match := writtenTime.FindStringSubmatch(strings.TrimSpace(text))
	n := make([]int, len(match))
	for i := range match {
		n[i], _ = strconv.Atoi(match[i])
	}
	if match == nil {
		return time.Time{}, false
	}
	offset := n[8]*3600 + n[9]*60
	if match[7] == "-" {
		offset = -offset
	}
	return time.Date(n[1], time.Month(n[2]), n[3], n[4], n[5], n[6], 0, time.FixedZone("", offset)), true
}

// kube-janitor's marks give the later of their times. If either is unclear, they give none, and the object stays.
func FuzzJanitorMarks(f *testing.F) {
	f.Add("90d", "2030-01-31")
	f.Add("1h", "2031-01-31T12:00:00.5-08:00")
	f.Add("1h", " 2031-01-31 9:30z")
	f.Add("forever", "2031-01-31T12:00")
	f.Add("1M", "2031-01-31")
	f.Add("0", "31.01.2031")
	f.Add("15000w", "9999-12-31")
	reader, created := readerOfAllKinds(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, ttl, expires string) {
		job := fixture.Annotated(fixture.Annotated(fixture.Job("x"), "janitor/ttl", ttl), "janitor/expires", expires)
		job.CreationTimestamp = metav1.NewTime(created)
		got := trimmedBy(t, reader, kinds.Job, job).Marks().Janitor()
		life, err := duration.Parse(ttl)
		want, isClear := timeByHand(expires)
		if end := created.Add(life); end.After(want) {
			want = end
		}
		_, dateErr := time.Parse(time.DateOnly, expires)
		switch {
		case got.Mark == "":
			t.Errorf("%q and %q were not noticed", ttl, expires)
		case got.Until.IsZero():
			if err == nil && dateErr == nil && got.Problem != "" && !strings.Contains(got.Problem, "never set") {
				t.Errorf("%q and %q are clear, but give %+v", ttl, expires, got)
			}
		case err != nil || life == duration.Never || !isClear:
			t.Errorf("%q and %q name no time, but give %+v", ttl, expires, got)
		case got.Until.Unix() != want.Unix():
			t.Errorf("%q and %q give %v, want %v", ttl, expires, got.Until, want)
		}
	})
}
