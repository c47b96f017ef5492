package main

import "strings"

func leftovers() *board {
	b := newBoard("gleaner-leftovers", "Leftovers", "What is due, waiting and kept, and who leaks it. In a dry run, what is due is what would be deleted.")
	b.filter("namespace", "Namespace")
	b.filter("kind", "Kind")
	const chosen = `job=~"$job", namespace=~"$namespace", kind=~"$kind"`
	objects := func(more ...string) string {
		return "gleaner_objects{" + strings.Join(append([]string{chosen}, more...), ", ") + "}"
	}
	due, waiting, kept := objects(`action="delete"`), objects(`action="wait"`), objects(`action="keep"`)
	orphans := objects(`action=~"wait|delete"`, `reason=~".*-gone"`)
	deletions := "gleaner_deletions_total{" + chosen + "}"
	// A sum over no series is no data, where a reader expects 0.
	total := func(series string) string {
		return "(sum(" + series + `) or 0 * max(gleaner_build_info{job=~"$job"}))`
	}

	b.stat(about{"Dry run", "bool_yes_no", "Whether gleaner only reports. Set dryRun=false to delete."}, oneIsOdd, `max(gleaner_dry_run{job=~"$job"})`)
	b.paused()
	b.stat(about{"Due", "short", "Objects past their deadline. In a dry run, these are what turning deletion on would delete at once."}, neutral, total(due))
	b.stat(about{"Waiting", "short", "Objects whose TTL or grace is still running."}, neutral, total(waiting))
	b.stat(about{"Kept", "short", "Objects in scope that gleaner leaves alone."}, neutral, total(kept))
	b.stat(about{"Time to drain", "s", "How long deleting what is due takes at the rate limit, or at the budget if that is slower. With neither, 0."}, neutral,
		total(due)+` / max(gleaner_delete_rate_limit{job=~"$job"}) > `+budgetSeconds(total(due))+` or `+budgetSeconds(total(due)))

	b.row("What and why")
	b.table(about{"Due, by namespace and reason", "short", "What is past its deadline. gleaner pending gives the names."}, "objects", "sum by (namespace, kind, reason) ("+due+") > 0")
	b.table(about{"Waiting, by namespace and reason", "short", "What goes when its TTL or grace runs out."}, "objects", "sum by (namespace, kind, reason) ("+waiting+") > 0")
	b.table(about{"Kept, by namespace and reason", "short", "What stays. Many that are owned or managed are leftovers that gleaner is not allowed to take."}, "objects", "sum by (namespace, kind, reason) ("+kept+") > 0")
	b.graph(about{"Objects, by kind and action", "short", "Due (delete), waiting and kept objects over time."}, query{"{{kind}} {{action}}", "sum by (kind, action) (" + objects() + ")"})

	b.row("Who leaks")
	b.graph(about{"Orphans, by namespace", "short", "The ten namespaces with most objects whose Job or Service is gone. Each has a launcher that leaks."},
		query{"{{namespace}}", "topk(10, sum by (namespace) (" + orphans + "))"})
	b.table(about{"Leaked, by namespace", "short", "Orphans that are there now, plus those deleted in the time range."}, "orphans",
		`topk(20, sum by (namespace) (`+orphans+` or increase(gleaner_deletions_total{`+chosen+`, reason=~".*-gone"}[$__range]))) > 0`)
	b.graph(about{"Deletions, by kind and reason", "ops", "Objects deleted a second. It stays at 0 in a dry run."},
		query{"{{kind}} {{reason}}", "sum by (kind, reason) (rate(" + deletions + "[$__rate_interval]))"})
	b.graph(about{"Needs a person", "short", "Objects held in deletion by a finalizer, with a TTL that cannot be read, or with no Service for their DNS."},
		query{"{{namespace}} {{kind}} {{reason}}", "sum by (namespace, kind, reason) (" + objects(`reason=~"terminating|bad-ttl|no-finish-time|service-missing"`) + ")"})
	return b
}

// budgetSeconds is an hour for each full budget that must be spent before the last.
func budgetSeconds(objects string) string {
	return `3600 * clamp_min(ceil(` + objects + ` / max(gleaner_budget_limit{job=~"$job"})) - 1, 0)`
}
