package yamlfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestStrayCharacterIsNamedWithItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"\ta: 1":                                "line 1, column 1: a tab",
		"a:\n\tb: 1":                            "line 2, column 1: a tab",
		"a:\r\n  b: 1\r\n\r\n\r\n\tc: 2":        "line 5, column 1: a tab",
		"a:\t1\nb: |\n  x\n  \ty\nc:\n  \td: 1": "line 6, column 3: a tab",
		"a:\n-\tb":                              "line 2, column 2: a tab",

		"# é\u00a0\né: 1\nü:\u00a02\nc: 3": "line 3, column 3: a no-break space (U+00A0)",
		"a:\n\u00a0\u00a0b: 1":             "line 2, column 1: a no-break space",
		"a:\n  b:\n  \u00a0\u00a0c: 1":     "line 3, column 3: a no-break space",
		"a:\n  -\u00a0b":                   "line 2, column 4: a no-break space",
		"a: b\u00a0# c":                    "line 1, column 5: a no-break space",
		"a:\n\u3000b: 1":                   "line 2, column 1: a special space (U+3000)",
		"a: 1\n\u200bb: 2":                 "line 2, column 1: an invisible character (U+200B)",
		"a: 1\nb: \x1b[0m2":                "line 2, column 4: an invisible character (U+001B)",
		"a: 1\nb:\xa02":                    "line 2, column 3: the byte 0xA0",

		"```yaml\na: 1\n```\n":      "line 1, column 1: a Markdown fence",
		"\ufeff~~~yaml\na: 1\n~~~":  "line 1, column 1: a Markdown fence",
		"a: 1\nb: 2\n```\n":         "line 3, column 1: a Markdown fence",
		"\n  ```\n  a: 1\n  ```\n":  "line 2, column 1: a Markdown fence",
		"{\n\t\"a\": 1\n\t\"b\": 2": "yaml: line",
		"a: 'x\u00a0y'\nb: [":       "yaml: line",
	} {
		if _, err := Parse([]byte(text)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestHarmlessTabsAndSpacesAreKept(t *testing.T) {
	for text, want := range map[string]string{
		"a:\tb\t# c":             "b",
		"{\n\t\"a\": \"b\"\n}":   "b",
		"a: 2\u00a0weeks":        "2\u00a0weeks",
		"a: 'b:\u00a0c' #\u00a0": "b:\u00a0c",
		"a: |\n  ```\n  \tb\n":   "```\n\tb\n",
	} {
		if file, err := Parse([]byte(text)); err != nil || Pairs(file.Documents[0])[0].Value.Value != want {
			t.Errorf("%q is not read as %q: %v", text, want, err)
		}
	}
}

func TestLostNegationIsFoundAnywhereOnALongLine(t *testing.T) {
	const harmless = 100_000
	file, err := Parse([]byte("# é\r\n[" + strings.Repeat("é, '!', ", harmless/2) + "!!str a, &b !c d, &e\n  ! f]"))
	if err != nil {
		t.Fatal(err)
	}
	for i, item := range Items(file.Documents[0]) {
		if got := file.LostNegation(item); got != (i > harmless) {
			t.Fatalf("item %d, %q: got %v", i, item.Value, got)
		}
	}
}
