package report

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// oddString joins pieces that YAML, JSON or a terminal treats specially, and random characters.
func oddString(random *rand.Rand) string {
	pieces := []string{
		"\x00", "\x1b", "\x7f", "\u0085", "\u009b", "\u00a0", "\u2028", "\u202e", "\ufeff", "\ufffd", "\uffff",
		"\U000e0001", "😀", "é", "\n", "\r", "\t", " ", "  ",
		"\"", "'", "\\", "#", ": ", "- ", "---", "<<", "=", "~", "y", "No", "null", "1e3", "0o7", "010", "1:30",
		"2030-01-01", "<", strings.Repeat("word ", 40),
	}
	var text strings.Builder
	for range random.IntN(5) {
		if random.IntN(4) == 0 {
			text.WriteRune(random.Int32N(unicode.MaxRune + 1))
		} else {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
	}
	return text.String()
}

// readBack decodes the output as kubectl does, and checks that a terminal would show it as it is.
func readBack[T any](t *testing.T, output []byte) (value T) {
	t.Helper()
	if bytes.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		t.Errorf("a raw control character is in %q", output)
	}
	if err := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(output), 4096).Decode(&value); err != nil {
		t.Fatalf("%v in %s", err, output)
	}
	return value
}

func TestEveryStringComesBackByteForByte(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 2000 {
		want := corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			Data: map[string]string{oddString(random): oddString(random)}}
		want.Name, want.Annotations = "x"+oddString(random),
			map[string]string{"note": oddString(random), "gleaner/keep": "true"}
		manifest, err := json.Marshal(want)
		for _, format := range []string{"yaml", "json"} {
			var restored bytes.Buffer
			restoreErr := Restore(&restored, manifest, format)
			if err != nil || restoreErr != nil {
				t.Fatal(err, restoreErr)
			}
			if diff := cmp.Diff(want, readBack[corev1.ConfigMap](t, restored.Bytes())); diff != "" {
				t.Fatalf("restore -o %s: %s", format, diff)
			}
		}

		items := []Item{{Name: oddString(random), Message: oddString(random)}, {Name: "plain"}}
		var asJSON, asYAML bytes.Buffer
		if jsonErr, yamlErr := (Document{Items: slices.Values(items)}).Write(&asJSON, "json"),
			(Document{Items: slices.Values(items)}).Write(&asYAML, "yaml"); jsonErr != nil || yamlErr != nil {
			t.Fatal(jsonErr, yamlErr)
		}
		for _, output := range []bytes.Buffer{asJSON, asYAML} {
			if diff := cmp.Diff(items, readBack[struct{ Items []Item }](t, output.Bytes()).Items); diff != "" {
				t.Fatal(diff)
			}
		}
	}
}
