package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/kinds"
)

// ListSetting writes a setting whose items come from the cluster. They stay strings, whatever characters they hold.
func ListSetting(key string, items ...string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = yamlText(item)
	}
	return key + ": [" + strings.Join(quoted, ", ") + "]"
}

func yamlText(text string) string {
	if plainString.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.QuoteToASCII(text)
}

// starterValues is a values file for the chart. A sentence starts with ##, so that taking "# " off a line that starts
// with it always gives a setting.
type starterValues struct {
	Survey
	text strings.Builder
}

func (s Survey) writeValues(out io.Writer) error {
	v := &starterValues{Survey: s}
	v.say("", "Values for gleaner's chart, from gleaner survey at %s. Whatever would take a claim or running work "+
		"from the cluster as it is now is only a comment. To turn it on, remove the \"# \" from its line, and from its "+
		"key's line above. To see what would go, run: gleaner plan --config FILE -o wide",
		stamp(s.At))
	if len(s.Unread) > 0 {
		var names []string
		for _, u := range s.Unread {
			names = append(names, u.Resource)
		}
		v.say("", "The survey could not read %s. %s", strings.Join(names, ", "), s.caveat())
	}
	v.section("gleaner only logs what it would delete, and has no permission to delete, until this is false.")
	v.line("dryRun: true")
	if len(s.Namespaces) > 0 {
		v.section("The survey covered only these.")
		v.line(ListSetting("namespaces", s.Namespaces...))
	}
	v.kindsAndConventions()
	v.remedies()
	_, err := io.WriteString(out, v.text.String())
	return err
}

func (v *starterValues) line(text string) { v.text.WriteString(text + "\n") }

// say writes a comment that no text from the cluster can end.
func (v *starterValues) say(indent, format string, args ...any) {
	for _, line := range wrapWords(Printable(fmt.Sprintf(format, args...)), 110) {
		v.line(indent + "## " + line)
	}
}

func (v *starterValues) section(format string, args ...any) {
	v.line("")
	v.say("", format, args...)
}

func (v *starterValues) describe(s SurveySize) string {
	text := counted(s.Objects, "object", "objects")
	if s.Pods > 0 {
		text += ", " + counted(s.Pods, "Pod", "Pods")
	}
	if s.Claims.Count > 0 {
		text += fmt.Sprintf(", %.1f GiB of claims", s.Claims.GiB)
	}
	return text + ", oldest " + v.ageOf(s.Oldest)
}

// starterItem is a kind or a convention.
type starterItem struct {
	name  string
	isOn  bool
	notes []string
}

type starterItems []*starterItem

func (items *starterItems) get(name string) *starterItem {
	i := slices.IndexFunc(*items, func(item *starterItem) bool { return item.name == name })
	if i < 0 {
		i, *items = len(*items), append(*items, &starterItem{name: name})
	}
	return (*items)[i]
}

func (v *starterValues) kindsAndConventions() {
	var ofKinds, conventions starterItems
	riskOf := map[string]string{}
	for _, r := range v.Removals {
		riskOf[r.Kind] = r.Risk
	}
	isRisky := func(kind string) bool { return riskOf[kind] != "" }
	for _, name := range kinds.Default().Names() {
		item := ofKinds.get(name)
		if item.isOn = !isRisky(name); !item.isOn {
			item.notes = []string{"It is off here, although the chart's default has it on."}
		}
	}
	for _, r := range v.Removals {
		if r.Objects == 0 {
			continue
		}
		note := strings.TrimSpace("It would remove " + v.describe(r.SurveySize) + ". " + r.Risk)
		isSafe := r.Risk == "" && !slices.ContainsFunc(r.Kinds, isRisky)
		var item *starterItem
		if r.Convention == "" {
			item = ofKinds.get(r.Kind)
		} else if item = conventions.get(r.Convention); len(r.With) > 0 {
			note = "With " + strings.Join(r.With, " and ") + " in kinds: " + note
		}
		item.isOn, item.notes = item.isOn || isSafe, append(item.notes, note)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Kinds, r.With)))) {
			if needed := ofKinds.get(name); r.Convention != "" {
				needed.isOn = needed.isOn || isSafe
				needed.notes = append(needed.notes, "The convention "+r.Convention+" needs it.")
			}
		}
	}
	for _, p := range v.ByReason {
		if p.Setting == "" {
			continue
		}
		const note = "A setting below needs it."
		if item := ofKinds.get(p.Kind); !item.isOn && !slices.Contains(item.notes, note) {
			item.notes = append(item.notes, note)
		}
	}
	for _, item := range ofKinds {
		// A kind that removes nothing by itself has no note yet on why it is off.
		if risk := riskOf[item.name]; !strings.Contains(strings.Join(item.notes, " "), risk) {
			item.notes = append(item.notes, risk)
		}
	}
	v.section("The kinds that gleaner may delete. A workload goes with all that it owns, such as its Pods and their logs.")
	v.list("kinds", ofKinds)
	if len(conventions) > 0 {
		v.section("The other tools whose labels and annotations gleaner acts on.")
		v.list("convention", conventions)
	}
}

func (v *starterValues) list(key string, items starterItems) {
	v.line(either(slices.ContainsFunc(items, func(item *starterItem) bool { return item.isOn }), "", "# ") + key + ":")
	for _, item := range items {
		v.say("  ", "%s", strings.Join(item.notes, " "))
		v.line("  " + either(item.isOn, "", "# ") + "- " + yamlText(item.name))
	}
}

// starterSetting is one key, and all that it would reach.
type starterSetting struct {
	key, value, risk string
	notes            []string
	items            starterItems
}

// remedies writes each key once, so that the file stays valid when several comments are turned on.
func (v *starterValues) remedies() {
	var settings []*starterSetting
	var rules []SurveyPile
	add := func(r SurveyRemedy, note string) {
		key, value, _ := strings.Cut(r.Setting, ": ")
		if key == "" || isOfRemoval(key) || strings.HasPrefix(key, inRule) {
			return
		}
		i := slices.IndexFunc(settings, func(s *starterSetting) bool { return s.key == key })
		if i < 0 {
			i, settings = len(settings), append(settings, &starterSetting{key: key, value: value, risk: r.Risk})
		}
		const mostNotes = 10
		s := settings[i]
		if len(s.notes) == mostNotes {
			return
		}
		s.notes = append(s.notes, note)
		var items []string
		if yaml.Unmarshal([]byte(value), &items) == nil {
			for _, item := range items {
				s.items.get(item)
			}
		}
	}
	for _, p := range v.ByReason {
		note := fmt.Sprintf("%s, %s: %s.", p.Kind, p.title(), v.describe(p.SurveySize))
		if p.Also != "" {
			add(p.second(), note+" They need "+p.Setting+" too.")
			note += " They need " + p.Also + " too."
		}
		add(p.SurveyRemedy, note)
		if strings.HasPrefix(p.Setting, inRule) {
			rules = append(rules, p)
		}
	}
	for _, q := range v.Quotas {
		add(q.SurveyRemedy, fmt.Sprintf("%d of the %d %s that the quota %s/%s allows.",
			q.Reaches, q.Hard, q.Resource, q.Namespace, q.Name))
	}
	for _, s := range settings {
		v.section("The risk of %s: %s It would reach:", s.key, s.risk)
		for _, note := range s.notes {
			v.say("", "- %s", note)
		}
		if s.items != nil {
			v.list(s.key, s.items)
		} else {
			v.line("# " + s.key + ": " + s.value)
		}
	}
	v.rules(rules)
}

// inRule starts a setting that only a rule can have.
const inRule = "rules[]."

func (v *starterValues) rules(piles []SurveyPile) {
	if len(piles) == 0 {
		return
	}
	v.section("Each of these rules needs a selector. Put in a label that only disposable objects have.")
	v.line("# rules:")
	for _, p := range piles {
		v.say("  ", "%s: %s. %s", p.title(), v.describe(p.SurveySize), p.Risk)
		v.line("  # - name: old-" + p.Kind)
		v.line("  #   match: {kinds: [" + p.Kind + "], selector: example.com/disposable=true}")
		v.line("  #   " + strings.TrimPrefix(p.Setting, inRule))
	}
}
