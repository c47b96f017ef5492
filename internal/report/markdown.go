package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// maxMarkdownRows keeps a section short enough to be read. Namespaces, and claims whose data will be erased, are
// listed beyond it.
const maxMarkdownRows = 50

// Markdown is the plan as a report for the people whose objects will go, with a section for each group of them.
type Markdown struct {
	// Label is the key by which objects are grouped. If it is empty, they are grouped by namespace.
	Label string
	// NamespaceLabels returns one label of each of the Namespaces. It is needed only with a Label.
	NamespaceLabels func(namespaces []string, key string) (map[string]string, error)
	// Release and Status are those of the release that has answered, if one has.
	Release string
	Status  *Status

	// going holds the objects that will go. pods counts those that are only counted, by the object that they follow.
	going map[place]*Entry
	pods  map[place]int
}

// place is a namespace, and KIND/NAME.
type place struct{ namespace, ref string }

func (e Entry) place() place { return place{e.Item.Namespace, e.Kind + "/" + e.Item.Name} }

// leader is the place of what a follower follows.
func (e Entry) leader() place { return place{e.Item.Namespace, e.Item.Follows} }

func (e Entry) goesAt() time.Time { return cmp.Or(e.Item.ExpectedAt.UTC(), e.Item.DeleteAt.UTC()) }

func (m *Markdown) add(e Entry) {
	if m.going == nil {
		m.going, m.pods = map[place]*Entry{}, map[place]int{}
	}
	switch {
	case !e.Goes():
	case e.IsOnlyCounted():
		m.pods[e.leader()]++
	default:
		m.going[e.place()] = new(e.WithLabel(m.Label))
	}
}

// section is one group of objects. Its name is empty for those that lack the label.
type section struct {
	name      string
	entries   []*Entry
	due, pods int
	erasedGiB float64
}

func (s *section) add(e *Entry) {
	s.entries = append(s.entries, e)
	if e.Item.ShownAction() == string(policy.Delete) {
		s.due++
	}
	if e.Kind == kinds.Pod.Name {
		s.pods++
	}
	if e.Erased {
		s.erasedGiB += gib(e.Bytes)
	}
}

// ownValue returns the label of the object at a place, or else that of the nearest object that it follows.
func (m *Markdown) ownValue(at place) string {
	// What an object follows can be in another namespace, under a name that leads in a circle in this one.
	const maxChain = 16
	for i, e := 0, m.going[at]; e != nil && i < maxChain; i, e = i+1, m.going[e.leader()] {
		if e.Label.Value != "" {
			return e.Label.Value
		}
	}
	return ""
}

// grouping returns the function that names the section of a place.
func (m *Markdown) grouping(log *slog.Logger) (func(place) string, error) {
	if m.Label == "" {
		return func(at place) string { return at.namespace }, nil
	}
	unknown, namespaces := 0, map[string]bool{}
	for at, e := range m.going {
		if e.Label == nil {
			return nil, errors.New("the release runs an older gleaner, which cannot answer --by-label; " +
				"upgrade it, or give its values file with --config in place of --release")
		}
		if e.Label.Unknown && e.HasVerdict {
			unknown++
		}
		if m.ownValue(at) == "" {
			namespaces[at.namespace] = true
		}
	}
	if unknown > 0 {
		log.Warn("some objects have too many labels for gleaner to keep, and are grouped as if they had none",
			"objects", unknown)
	}
	delete(namespaces, "")
	ofNamespace, err := m.NamespaceLabels(slices.Sorted(maps.Keys(namespaces)), m.Label)
	return func(at place) string { return cmp.Or(m.ownValue(at), ofNamespace[at.namespace]) }, err
}

// sections are sorted by name, with the nameless one last.
func (m *Markdown) sections(log *slog.Logger) ([]*section, error) {
	nameOf, err := m.grouping(log)
	if err != nil {
		return nil, err
	}
	byName := map[string]*section{}
	sectionOf := func(at place) *section {
		name := nameOf(at)
		if byName[name] == nil {
			byName[name] = &section{name: name}
		}
		return byName[name]
	}
	for at, e := range m.going {
		sectionOf(at).add(e)
	}
	for at, n := range m.pods {
		sectionOf(at).pods += n
	}
	if m.Label != "" && len(byName) == 1 && byName[""] != nil {
		log.Warn("nothing that will go has this label, nor has its Namespace; check it for a typo", "label", m.Label)
	}
	sections := slices.SortedFunc(maps.Values(byName), func(a, b *section) int { return cmp.Compare(a.name, b.name) })
	if byName[""] != nil {
		sections = append(sections[1:], sections[0])
	}
	return sections, nil
}

func (m *Markdown) write(out io.Writer, log *slog.Logger, now time.Time) error {
	sections, err := m.sections(log)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(out)
	_, _ = fmt.Fprintf(w, "# Planned clean-up\n\nAs of %s. %s\n\n", minute(now), m.basis())
	if len(sections) == 0 {
		_, _ = w.WriteString("Nothing is due or waiting to be deleted.\n")
		return w.Flush()
	}
	m.writeSummary(w, sections)
	_, _ = fmt.Fprintf(w, "\nTo keep an object, run `kubectl annotate -n NAMESPACE KIND/NAME %s=true` before its time. "+
		"If it follows another object, annotate that one too. For a PersistentVolume, annotate its claim or, if "+
		"that is gone, ask your operators.\n", object.KeepMark)
	for _, s := range sections {
		_, _ = fmt.Fprintf(w, "\n## %s\n\n", m.title(s))
		m.writeObjects(w, s, now)
	}
	return w.Flush()
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// basis tells the reader whether the deletions will really take place.
func (m *Markdown) basis() string {
	if m.Status == nil {
		return "This is a preview of what gleaner would delete with the settings that it was given for this report."
	}
	text := "This is what the gleaner release " + markdownCode(m.Release)
	switch {
	case m.Status.DryRun:
		return text + " would delete. It is in a dry run, and deletes nothing until that ends."
	case m.Status.Paused:
		return text + " will delete. It is paused, and deletes nothing until it is resumed."
	case m.Status.Hold != nil:
		return text + " will delete. Its policy is new, so it deletes nothing before " + minute(m.Status.Hold.Until) + "."
	}
	return text + " will delete."
}

func (m *Markdown) title(s *section) string {
	switch {
	case s.name == "" && m.Label == "":
		return "In no namespace"
	case s.name == "":
		return "Without the label " + markdownCode(m.Label)
	case m.Label == "":
		return markdownCode(s.name)
	}
	return markdownCode(m.Label + "=" + s.name)
}

func (m *Markdown) writeSummary(w *bufio.Writer, sections []*section) {
	_, _ = w.WriteString(tableLine(either(m.Label == "", "Namespace", "Label"), "Objects", "Due now", "Pods",
		"Data erased") + tableLine("---", "---:", "---:", "---:", "---:"))
	row := func(title string, objects int, s *section) {
		_, _ = w.WriteString(tableLine(title, humanize.Comma(int64(objects)), humanize.Comma(int64(s.due)),
			humanize.Comma(int64(s.pods)), either(s.erasedGiB == 0, "none", size(s.erasedGiB))))
	}
	total := &section{}
	for _, s := range sections {
		row(m.title(s), len(s.entries), s)
		total.due, total.pods, total.erasedGiB = total.due+s.due, total.pods+s.pods, total.erasedGiB+s.erasedGiB
	}
	row("**Total**", len(m.going), total)
}

func (e Entry) kubectlKind() string { return KubectlKind(e.Kind, e.Item.APIVersion, e.Item.Kind) }

// kubectlRef returns KIND/NAME as the reader can give it to kubectl.
func (m *Markdown) kubectlRef(at place) string {
	if e := m.going[at]; e != nil {
		return e.kubectlKind() + "/" + e.Item.Name
	}
	return at.ref
}

func (m *Markdown) writeObjects(w *bufio.Writer, s *section, now time.Time) {
	slices.SortFunc(s.entries, func(a, b *Entry) int {
		return cmp.Or(a.goesAt().Compare(b.goesAt()), cmp.Compare(a.Item.Namespace, b.Item.Namespace),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Item.Name, b.Item.Name))
	})
	_, _ = w.WriteString(tableLine("When", "Namespace", "Object", "Why") + tableLine("---", "---", "---", "---"))
	unlisted := map[string]int{}
	for i, e := range s.entries {
		if i >= maxMarkdownRows && !e.Erased && e.Kind != kinds.Namespace.Name {
			unlisted[e.kubectlKind()]++
			continue
		}
		when := either(e.goesAt().After(now), minute(e.goesAt()), "now")
		why := markdownText.Replace(Printable(ForTenants(e.Item.Message)))
		if e.Item.Follows != "" {
			why = "It follows " + markdownCode(m.kubectlRef(e.leader())) + "."
		}
		if e.Kind == kinds.Namespace.Name {
			why += " **Everything in it goes too, listed or not.**"
		}
		if e.Erased {
			why += " **Its data, " + size(gib(e.Bytes)) + ", will be erased.**"
		}
		namespace := either(e.Item.Namespace == "", "", markdownCode(e.Item.Namespace))
		_, _ = w.WriteString(tableLine(when, namespace, markdownCode(m.kubectlRef(e.place())), why))
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(unlisted)) {
		counts = append(counts, humanize.Comma(int64(unlisted[kind]))+" "+markdownCode(kind))
	}
	if counts != nil {
		_, _ = fmt.Fprintf(w, "\nThese go too, and are not listed: %s. Your operators can give you the whole list.\n",
			strings.Join(counts, ", "))
	}
}

// tableLine takes cells that are Markdown already.
func tableLine(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// markdownCode returns a code span that is safe in a table. In a code span no renderer finds a link or a mention.
func markdownCode(text string) string {
	// A pipe ends a cell even in a code span, and renderers disagree on one that follows a backslash.
	text = strings.NewReplacer(`\|`, `\ \|`, `|`, `\|`).Replace(Printable(text))
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
