package report

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
)

func writeReport(entries ...Entry) (string, error) {
	p := NewPlanOutput()
	p.Format, p.Now, p.Markdown.Label = "markdown", time.Now(), "team"
	p.Markdown.NamespaceLabels = func([]string, string) (map[string]string, error) { return nil, nil }
	for _, e := range entries {
		p.Add(e)
	}
	var out strings.Builder
	err := p.Write(&out, slog.New(slog.DiscardHandler))
	return out.String(), err
}

func dueEntry(kind, name string) Entry {
	item := Item{Namespace: "batch", Name: name, Action: "delete", Message: "There is no " + name + "."}
	return Entry{Item: item, Kind: kind, HasVerdict: true, Label: &LabelValue{Value: "ml"}}
}

func TestReportKeepsNamesAsText(t *testing.T) {
	text, err := writeReport(dueEntry("role", "a|`b` <img> @all"), dueEntry("role", "x\n# y"))
	for _, want := range []string{
		"| `` role/a\\|`b` <img> @all `` | There is no a\\|\\`b\\` &lt;img> &#64;all. |\n", "`\"role/x\\n# y\"`",
	} {
		if !strings.Contains(text, want) || err != nil {
			t.Errorf("want %s in:\n%s%v", want, text, err)
		}
	}
}

func TestLongReportCountsTheRestButNamesEveryErasedClaim(t *testing.T) {
	claim := dueEntry("persistentvolumeclaim", "data")
	claim.Erased, claim.Bytes = true, 2<<30
	entries := []Entry{claim}
	for i := range maxMarkdownRows + 7 {
		entries = append(entries, dueEntry("job", fmt.Sprint("run-", i)))
	}
	text, err := writeReport(entries...)
	for _, want := range []string{"| 58 | 58 | 0 | 2.0 GiB |", "not listed: 7 `job`.", "persistentvolumeclaim/data"} {
		if !strings.Contains(text, want) || err != nil {
			t.Errorf("want %s in:\n%s%v", want, text, err)
		}
	}
}

func TestReportRefusesADaemonThatSendsNoLabels(t *testing.T) {
	e := dueEntry("job", "train")
	e.Label = nil
	if text, err := writeReport(e); text != "" || !strings.Contains(fmt.Sprint(err), "older gleaner") {
		t.Errorf("got %v and:\n%s", err, text)
	}
}

func TestReportEndsIfAnObjectFollowsItsNamesake(t *testing.T) {
	e := dueEntry("job", "train")
	e.Item.Follows, e.Label = "job/train", &LabelValue{}
	if text, err := writeReport(e); !strings.Contains(text, "## Without the label `team`") || err != nil {
		t.Errorf("got %v and:\n%s", err, text)
	}
}

func TestReportSpeaksTheTenantsLanguage(t *testing.T) {
	job, follower, ruled := dueEntry("volcanojob", "vc"), dueEntry("service", "vc"), dueEntry("job", "a--b")
	job.Item.APIVersion, job.Item.Kind = "batch.volcano.sh/v1alpha1", "Job"
	job.Item.Message, follower.Item.Follows = "It succeeded, and --succeeded-ttl is 24h.", "volcanojob/vc"
	ruled.Item.APIVersion, ruled.Item.Kind = "batch/v1", "Job"
	ruled.Item.Message = `Job "a--b" failed, and the failedTTL of the rule "team-\"b" is 1h.`
	text, err := writeReport(job, follower, ruled)
	for _, want := range []string{
		"| `job.batch.volcano.sh/vc` | It succeeded, and the time to keep such work is 24h. |",
		"It follows `job.batch.volcano.sh/vc`.", "| `job/a--b` |", `a--b" failed, and the time to keep such work is 1h.`,
	} {
		if !strings.Contains(text, want) || err != nil {
			t.Errorf("want %s in:\n%s%v", want, text, err)
		}
	}
}

func TestReportAsksOnlyForTheNamespacesThatItNeeds(t *testing.T) {
	p, lacking := NewPlanOutput(), dueEntry("job", "lacking")
	p.Format, p.Markdown.Label = "markdown", "team"
	var asked []string
	p.Markdown.NamespaceLabels = func(names []string, _ string) (map[string]string, error) {
		asked = names
		return nil, nil
	}
	lacking.Item.Namespace, lacking.Label = "other", &LabelValue{}
	p.Add(dueEntry("job", "labelled"))
	p.Add(lacking)
	if err := p.Write(&strings.Builder{}, slog.New(slog.DiscardHandler)); err != nil || fmt.Sprint(asked) != "[other]" {
		t.Errorf("the report asked for %v, and ended with %v", asked, err)
	}
}
