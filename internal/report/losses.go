package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	"gleaner/store"
)

// maxLossesNamed is how many objects are named for each kind and cause. The rest are counted.
const maxLossesNamed = 5

// Why an object of a kind that can be restored has no manifest.
const (
	WentWithOwner    = "Kubernetes deleted it with its owner, and gleaner has no manifest of it"
	NoManifestStored = "the version of gleaner that deleted it stored no manifest"
)

// loss is a deleted object that is not given back. archive is a URL, or empty.
type loss struct {
	store.Ref
	why, archive string
}

// oneDelete is the same for the entry of a DELETE, and for the entries of what went with it.
type oneDelete struct {
	namespace string
	at        int64
}

func deleteOf(d store.Deletion) oneDelete { return oneDelete{d.Namespace, d.At.UnixNano()} }

func archivesByDelete(deletions []store.Deletion) map[oneDelete]string {
	archives := map[oneDelete]string{}
	for _, d := range deletions {
		if d.Archive != "" {
			archives[deleteOf(d)] = d.Archive
		}
	}
	return archives
}

func newLoss(d store.Deletion, archives map[oneDelete]string) loss {
	l := loss{Ref: d.Ref, why: NoManifestStored, archive: d.Archive}
	builtin, _ := kinds.Builtin().Find(d.Kind)
	wentWithOwner := d.Reason == string(policy.WithOwner)
	switch {
	case len(builtin) > 0 && !builtin[0].Restorable():
		l.why = builtin[0].NotRestorable
		if wentWithOwner && builtin[0].Category == kinds.WorkloadCategory {
			// The logs of its Pods are in its owner's archive.
			l.archive = cmp.Or(l.archive, archives[deleteOf(d)])
		}
	case wentWithOwner:
		l.why = WentWithOwner
	case len(builtin) == 0:
		// Of the kinds in a --kind-file, only workloads have no manifest.
		l.why = kinds.Job.NotRestorable
	}
	return l
}

// WriteNotes says what the List holds and what it lacks. Its length does not grow with the number of objects.
// since is what was asked for, and the history is complete from completeSince.
func (r *Restoration) WriteNotes(out io.Writer, since, completeSince time.Time) error {
	w := bufio.NewWriter(out)
	r.writeContents(w, since)
	for _, rule := range r.unusedRules {
		_, _ = fmt.Fprintf(w, "None of the deletions was under the rule %q. Rules that have some: %s.\n",
			rule, cmp.Or(Printable(strings.Join(r.usedRules, ", ")), "none"))
	}
	losses := slices.SortedStableFunc(slices.Values(r.losses), func(a, b loss) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.why, b.why), compareRefs(a.Ref, b.Ref))
	})
	for len(losses) > 0 {
		n := 1
		for n < len(losses) && losses[n].Kind == losses[0].Kind && losses[n].why == losses[0].why {
			n++
		}
		writeLosses(w, losses[:n])
		losses = losses[n:]
	}
	if len(r.losses) > 0 {
		_, _ = fmt.Fprintln(w, "\ngleaner history, with the same --since and -o json, lists every object with its archive, "+
			"and a claim with its volume.")
	}
	if since.Before(completeSince) {
		_, _ = fmt.Fprintf(w, "\nThe history is complete only since %s, which is later than --since, "+
			"so earlier deletions may be missing.\n", stamp(completeSince))
	}
	return w.Flush()
}

func (r *Restoration) writeContents(w *bufio.Writer, since time.Time) {
	if len(r.objects) == 0 {
		_, _ = fmt.Fprintf(w, "The List is empty: %s since %s.\n",
			either(len(r.losses) == 0, "the history has no such deletion", "nothing can be restored of what was deleted"),
			stamp(since))
		return
	}
	var order, tooLarge []string
	counts := map[string]int64{}
	for _, o := range r.objects {
		if counts[o.Kind]++; counts[o.Kind] == 1 {
			order = append(order, o.Kind)
		}
		if o.isTooLargeToApply() {
			tooLarge = append(tooLarge, Printable(o.Kind+"/"+o.Name+" -n "+o.Namespace))
		}
	}
	for i, kind := range order {
		order[i] = humanize.Comma(counts[kind]) + " " + Printable(kind)
	}
	_, _ = fmt.Fprintf(w, "The List holds what can be restored since %s: %s.\n", stamp(since), strings.Join(order, ", "))
	_, _ = fmt.Fprintln(w, "kubectl apply overwrites an object that exists again; kubectl create leaves it alone.")
	if len(tooLarge) > 0 {
		_, _ = fmt.Fprintf(w, "Use kubectl create or apply --server-side, because %d would be too large for a plain apply, "+
			"such as %s.\n", len(tooLarge), tooLarge[0])
	}
}

// writeLosses takes the losses of one kind and one cause.
func writeLosses(w *bufio.Writer, losses []loss) {
	count := func(n int) string { return humanize.Comma(int64(n)) }
	_, _ = fmt.Fprintf(w, "\nCannot restore %s %s: %s.\n", count(len(losses)), Printable(losses[0].Kind), losses[0].why)
	named := min(len(losses), maxLossesNamed)
	// Only a workload is ever archived, so the lack of an archive is worth a word only there.
	isWorkload := losses[0].why == kinds.Job.NotRestorable
	for _, l := range losses[:named] {
		line := "  " + Printable(l.Namespace+"/"+l.Name)
		if isWorkload {
			line += ": " + either(l.archive == "", "the history names no archive", "archived at "+Printable(l.archive))
		}
		_, _ = fmt.Fprintln(w, line)
	}
	rest := losses[named:]
	if len(rest) == 0 {
		return
	}
	line := "  and " + count(len(rest)) + " more"
	if archived, folder := commonArchive(rest); archived > 0 {
		line += ", of which " + count(archived) + either(archived == 1, " is", " are") + " archived " +
			either(folder == "", "in several archives", "under "+Printable(folder))
	} else if isWorkload {
		line += ", for which the history names no archive"
	}
	_, _ = fmt.Fprintln(w, line)
}

// commonArchive counts the losses that have an archive, and returns the deepest folder that holds them all, if any.
func commonArchive(losses []loss) (archived int, folder string) {
	for _, l := range losses {
		if l.archive == "" {
			continue
		}
		if archived++; archived == 1 {
			folder = l.archive
		}
		for !strings.HasPrefix(l.archive, folder) {
			folder = folder[:strings.LastIndex(folder[:len(folder)-1], "/")+1]
		}
	}
	if !strings.Contains(strings.TrimRight(folder, "/"), "/") {
		// Only the scheme is left.
		return archived, ""
	}
	return archived, folder
}
