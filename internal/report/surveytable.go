package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner/internal/kinds"
)

// surveyTables prints a survey for people.
type surveyTables struct {
	Survey
	*table
	isWide bool
	// risks are of the settings that have been shown, and advice is for the piles that have none.
	risks, advice [][2]string
}

func (s Survey) writeTables(out io.Writer, isWide bool) error {
	t := &surveyTables{Survey: s, table: newTable(out), isWide: isWide}
	t.removals()
	t.piles()
	t.groups("BY NAMESPACE", s.ByNamespace)
	t.groups("BY CREATOR", s.ByCreator)
	t.quotas()
	t.notes("SETTING", "WHAT IT RISKS", t.risks)
	t.notes("WITHOUT A SETTING", "WHAT WOULD HELP", t.advice)
	t.unread()
	t.row("")
	t.row("Nothing was changed. For a values file to start from, run this command again with -o values.")
	return t.flush()
}

func (r SurveyRemoval) title() string {
	if r.Convention == "" {
		return r.Kind
	}
	return strings.Join(append([]string{"convention " + r.Convention}, r.With...), " + ")
}

func (t *surveyTables) size(s SurveySize) []string {
	claims := "-"
	if s.Claims.Count > 0 {
		claims = fmt.Sprintf("%.1f GiB", s.Claims.GiB)
	}
	return []string{strconv.Itoa(s.Objects), strconv.Itoa(s.Pods), claims, t.ageOf(s.Oldest)}
}

func (s Survey) ageOf(at time.Time) string {
	switch d := s.At.Sub(at); {
	case at.IsZero():
		return "-"
	case d < time.Hour:
		return "<1h"
	default:
		return age(d.Truncate(time.Hour))
	}
}

func (t *surveyTables) removals() {
	var empty []string
	rows := slices.Clone(t.Removals)
	slices.SortStableFunc(rows, func(a, b SurveyRemoval) int { return a.compare(b.SurveySize) })
	if len(rows) > 0 && rows[0].Objects > 0 {
		t.row("WOULD BE REMOVED", "OBJECTS", "PODS", "CLAIMS", "OLDEST", "DUE NOW")
	}
	for _, r := range rows {
		if r.Objects == 0 {
			empty = append(empty, r.title())
			continue
		}
		t.row(slices.Concat([]string{r.title()}, t.size(r.SurveySize), []string{strconv.Itoa(r.Due)})...)
		remember(&t.risks, r.title(), r.Risk)
	}
	switch {
	case len(empty) == 0:
	case t.isWide:
		t.paragraph("These find nothing: " + strings.Join(empty, ", ") + ".")
	case len(empty) == len(rows):
		t.row(fmt.Sprintf("None of the %d kinds and conventions that were tried would remove anything.", len(empty)))
	default:
		t.row(fmt.Sprintf("Another %d kinds and conventions find nothing.", len(empty)))
	}
	if len(empty) < len(rows) {
		t.row("A row applies only once it is turned on. The default kinds are " +
			strings.Join(kinds.Default().Names(), ", ") + ".")
	}
}

func remember(notes *[][2]string, subject, text string) {
	if note := [2]string{subject, text}; text != "" && !slices.Contains(*notes, note) {
		*notes = append(*notes, note)
	}
}

// setting notes the setting's risk, and returns its cell.
func (t *surveyTables) setting(r SurveyRemedy) string {
	subject := r.Setting
	if key, value, _ := strings.Cut(r.Setting, ": "); strings.HasPrefix(value, "[") && !isOfRemoval(key) {
		subject = key
	}
	remember(&t.risks, subject, r.Risk)
	if r.Also != "" {
		return r.Setting + " and " + t.setting(r.second())
	}
	return cmp.Or(r.Setting, "-")
}

// isOfRemoval is true of the settings that the first table tries.
func isOfRemoval(key string) bool { return key == "kinds" || key == "convention" }

// largest visits the first rows, and then says how many it has left out.
func (t *surveyTables) largest(count, most int, visit func(i int)) {
	if t.isWide {
		most = count
	}
	for i := range min(count, most) {
		visit(i)
	}
	if count > most {
		t.row(fmt.Sprintf("There are %d more, which -o wide shows.", count-most))
	}
}

func (p SurveyPile) title() string {
	if p.Detail == "" {
		return p.Reason
	}
	return fmt.Sprintf("%s (%s)", p.Reason, p.Detail)
}

func (t *surveyTables) piles() {
	t.row("")
	if len(t.ByReason) == 0 {
		t.row("The survey found no other clutter.")
		return
	}
	t.row("WOULD STAY, BY REASON", "KIND", "OBJECTS", "PODS", "CLAIMS", "OLDEST", "SETTING THAT REACHES IT")
	// Each reason has its largest pile shown, so that one stuck finalizer is not lost among a hundred operators.
	var first, rest []SurveyPile
	seen := map[string]bool{}
	for i, p := range t.ByReason {
		const most = 10
		if i < most || !seen[p.Reason] || t.isWide {
			first = append(first, p)
		} else {
			rest = append(rest, p)
		}
		seen[p.Reason] = true
	}
	t.largest(len(first)+len(rest), len(first), func(i int) {
		p := first[i]
		t.row(slices.Concat([]string{p.title(), p.Kind}, t.size(p.SurveySize), []string{t.setting(p.SurveyRemedy)})...)
		remember(&t.advice, p.Reason, p.Advice)
	})
}

func (t *surveyTables) reaching(r SurveyRemedy, reaches int) string {
	if r.Setting == "" {
		return "-"
	}
	return fmt.Sprintf("%s (for %s)", t.setting(r), counted(reaches, "object", "objects"))
}

func (t *surveyTables) groups(title string, groups []SurveyGroup) {
	if len(groups) == 0 {
		return
	}
	t.row("")
	t.row(title, "OBJECTS", "PODS", "CLAIMS", "OLDEST", "SETTING THAT REACHES MOST")
	t.largest(len(groups), 5, func(i int) {
		g := groups[i]
		t.row(slices.Concat([]string{g.Name}, t.size(g.SurveySize), []string{t.reaching(g.SurveyRemedy, g.Reaches)})...)
	})
}

func (t *surveyTables) quotas() {
	if len(t.Quotas) == 0 {
		return
	}
	t.row("")
	t.row("QUOTA FILLED BY LEFTOVERS", "RESOURCE", "LIMIT", "USED", "LEFTOVERS", "SETTING THAT REACHES MOST")
	t.largest(len(t.Quotas), 10, func(i int) {
		q := t.Quotas[i]
		t.row(q.Namespace+"/"+q.Name, q.Resource, fmt.Sprint(q.Hard), fmt.Sprint(q.Used), fmt.Sprint(q.Leftovers),
			t.reaching(q.SurveyRemedy, q.Reaches))
	})
}

func (t *surveyTables) notes(subject, title string, notes [][2]string) {
	if len(notes) == 0 {
		return
	}
	t.row("")
	t.row(subject, title)
	for _, note := range notes {
		t.row(note[0], note[1])
	}
}

func (t *surveyTables) unread() {
	if len(t.Unread) == 0 {
		return
	}
	t.row("")
	t.row("NOT READ", "WHY")
	for _, u := range t.Unread {
		t.row(u.Resource, u.Why)
	}
	t.paragraph(t.caveat())
}

func (s Survey) caveat() string {
	text := "Such objects may keep some of what is counted here, so gleaner may remove less. " +
		"They may also go with an owner that is counted here."
	if len(s.Untried) > 0 {
		text += " Without them, these kinds could not be tried: " + strings.Join(s.Untried, ", ") + "."
	}
	return text
}

func (t *surveyTables) paragraph(text string) {
	for _, line := range wrapWords(text, 100) {
		t.row(line)
	}
}

// wrapWords breaks a text at spaces, into lines that are longer than width only if one word is.
func wrapWords(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
