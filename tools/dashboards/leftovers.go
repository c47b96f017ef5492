package main

import (
	"fmt"
	"strings"
)

func leftovers() *board {
	b := newBoard("gleaner-leftovers", "Leftovers",
		"The objects that are due for deletion, waiting or kept, and the namespaces that leak orphans. "+
			"In a dry run, the due objects are those that gleaner would delete.")
	// label_values cannot take its values from either of two labels.
	b.filter(variable("namespace", "Namespace", "query_result(count by (namespace) ("+
		asTenants(`last_over_time(gleaner_objects{job=~"$job"}[$__range])`)+"))").Regex(`/namespace="([^"]+)"/`))
	b.filter(variable("kind", "Kind", `label_values(gleaner_objects{job=~"$job"}, kind)`))
	objects := func(more ...string) string { return chosen("gleaner_objects{%s}", more...) }
	due, waiting, kept := objects(`action="delete"`), objects(`action="wait"`), objects(`action="keep"`)
	orphans := objects(`action=~"wait|delete"`, `reason=~".*-gone"`)
	// In PromQL, a sum over no series returns no data. total returns 0 instead, as long as gleaner is being scraped.
	total := func(series string) string {
		return "(sum(" + series + `) or 0 * max(gleaner_build_info{job=~"$job"}))`
	}

	b.stat(panelInfo{"Dry run", "bool_yes_no",
		"Whether gleaner only logs deletions instead of making them. Set dryRun=false to delete."},
		oneIsWarning, `max(gleaner_dry_run{job=~"$job"})`)
	b.paused()
	b.stat(panelInfo{"Due", "short",
		"Objects past their deadline. In a dry run, gleaner would start deleting these as soon as you set " +
			"dryRun=false."},
		neutral, total(due))
	b.stat(panelInfo{"Waiting", "short", "Objects whose TTL or grace period has not ended yet."}, neutral, total(waiting))
	b.stat(panelInfo{"Kept", "short", "Objects in scope that gleaner will not delete."}, neutral, total(kept))
	b.stat(panelInfo{"Time to drain", "s",
		"The time needed to delete all due objects at the rate limit, or within the hourly budget if that takes " +
			"longer. It is 0 if both are unlimited."},
		neutral,
		total(due)+` / max(gleaner_delete_rate_limit{job=~"$job"}) > `+budgetSeconds(total(due))+` or `+
			budgetSeconds(total(due)))

	const (
		recent    = `max(gleaner_recent_deletions{job=~"$job"})`
		remaining = `max(gleaner_change_hold_remaining_seconds{job=~"$job"})`
		// This is 0 only without a hold. During one, a count that is not known yet must not look like nothing.
		afterHold = `sum(max by (kind) (gleaner_change_hold_deletions{job=~"$job"})) or ` + remaining + ` == 0`
	)
	b.row("Changes of policy, in all namespaces and of all kinds")
	b.stat(panelInfo{"Hold ends in", "s",
		"After a change of policy, gleaner deletes nothing for this long. It is 0 without a hold. helm rollback or " +
			"gleaner resume ends the hold."},
		oneIsWarning, remaining)
	b.stat(panelInfo{"Goes when the hold ends", "short",
		"Objects that gleaner will delete when the hold ends. Run gleaner pending to list their names."},
		oneIsWarning, afterHold)
	b.stat(panelInfo{"Deleted in the last hour", "short",
		"Deletions in the last hour of the history, including what went with its owner."},
		neutral, recent)
	b.graph(panelInfo{"Deleted and about to go", "short",
		"The deletions of the hour before each point, and what a hold is keeping back. Unlike a rate, this shows " +
			"what a new Pod deletes before its first scrape."},
		query{"deleted in the last hour", recent}, query{"goes when the hold ends", afterHold})

	b.row("What went, in all namespaces and of all kinds")
	const (
		objectsMean = "Objects that entered the history, including what went with its owner."
		podsMean    = "Pods that gleaner deleted, or that went with what it deleted."
		freedMeans  = "The size of the deleted claims whose volumes are erased with them. A retained volume does not count."
		inRange     = " This is Prometheus's estimate, and misses what a new Pod deletes before its first scrape."
		inLastHour  = " gleaner history --since 1h ends with the same figure."
	)
	increase := func(counter string) string { return `round(sum(increase(` + counter + `{job=~"$job"}[$__range])))` }
	b.stat(panelInfo{"Objects, in the time range", "short", objectsMean + inRange},
		neutral, increase("gleaner_removed_objects_total"))
	b.stat(panelInfo{"Pods, in the time range", "short", podsMean + inRange},
		neutral, increase("gleaner_removed_pods_total"))
	b.stat(panelInfo{"Freed, in the time range", "bytes", freedMeans + inRange},
		neutral, increase("gleaner_freed_bytes_total"))
	b.stat(panelInfo{"Objects, in the last hour", "short", objectsMean + inLastHour}, neutral, recent)
	b.stat(panelInfo{"Pods, in the last hour", "short", podsMean + inLastHour},
		neutral, `max(gleaner_recent_removed_pods{job=~"$job"})`)
	b.stat(panelInfo{"Freed, in the last hour", "bytes", freedMeans + inLastHour},
		neutral, `max(gleaner_recent_freed_bytes{job=~"$job"})`)

	b.row("Objects and reasons")
	b.table(panelInfo{"Due, by namespace and reason", "short",
		"Objects past their deadline. Run gleaner pending to list their names."},
		"objects", "sum by (namespace, kind, reason) ("+due+") > 0")
	b.table(panelInfo{"Waiting, by namespace and reason", "short",
		"Objects that will be deleted when their TTL or grace period ends."},
		"objects", "sum by (namespace, kind, reason) ("+waiting+") > 0")
	b.table(panelInfo{"Kept, by namespace and reason", "short",
		"Objects that gleaner will not delete. Many with the reason owned or managed are leftovers too, but gleaner " +
			"is not allowed to delete them."},
		"objects", "sum by (namespace, kind, reason) ("+kept+") > 0")
	b.graph(panelInfo{"Objects, by kind and action", "short", "Due (delete), waiting and kept objects over time."},
		query{"{{kind}} {{action}}", "sum by (kind, action) (" + objects() + ")"})

	b.row("Rules of the config file")
	b.table(panelInfo{"Objects, by rule and action", "short",
		"The objects that follow each rule, in all namespaces and of all kinds. It is empty if the release has no " +
			"rules."},
		"objects",
		`sum by (rule, action) (gleaner_rule_objects{job=~"$job"}) > 0`)
	b.graph(panelInfo{"Deletions, by rule", "ops",
		"Objects deleted per second under each rule, in all namespaces and of all kinds."},
		query{"{{rule}}", `sum by (rule) (rate(gleaner_rule_deletions_total{job=~"$job"}[$__rate_interval]))`})

	b.row("Sources of orphans")
	b.graph(panelInfo{"Orphans, by namespace", "short",
		"The ten namespaces with the most objects whose Job or Service is gone. In each of them, some tool launches " +
			"Jobs and does not clean up after them."},
		query{"{{namespace}}", "topk(10, sum by (namespace) (" + orphans + "))"})
	b.table(panelInfo{"Leaked, by namespace", "short", "Orphans that exist now, plus those deleted in the time range."},
		"orphans",
		`topk(20, sum by (namespace) (`+orphans+" or "+
			chosen("increase(gleaner_deletions_total{%s}[$__range])", `reason=~".*-gone"`)+")) > 0")
	b.graph(panelInfo{"Deletions, by kind and reason", "ops",
		"Objects deleted per second. The rate stays at 0 in a dry run. It misses what a new Pod deletes before its " +
			"first scrape, which the panel Deleted in the last hour shows."},
		query{"{{kind}} {{reason}}", "sum by (kind, reason) (" +
			chosen("rate(gleaner_deletions_total{%s}[$__rate_interval])") + ")"})
	b.graph(panelInfo{"Needs attention", "short",
		"Objects that someone has to fix: a finalizer blocks their deletion, a mark, their TTL or their finish time " +
			"cannot be read, or they are Indexed Jobs whose headless Service is missing."},
		query{"{{namespace}} {{kind}} {{reason}}", "sum by (namespace, kind, reason) (" +
			objects(`reason=~"terminating|bad-mark|bad-ttl|no-finish-time|service-missing"`) + ")"})
	return b
}

// asTenants gives each series the namespace of the objects that it counts. Where honorLabels is overridden, as on
// OpenShift, that is in the label exported_namespace, and namespace is gleaner's own.
func asTenants(series string) string {
	return "label_replace(" + series + `, "namespace", "$1", "exported_namespace", "(.+)")`
}

// chosen returns a query for the series that the dashboard's variables select, whichever label holds the namespace.
// format has a %s in place of the matchers.
func chosen(format string, more ...string) string {
	with := func(namespace string) string {
		return fmt.Sprintf(format, strings.Join(append([]string{`job=~"$job", kind=~"$kind"`, namespace}, more...), ", "))
	}
	return "(" + with(`namespace=~"$namespace", exported_namespace=""`) + " or " +
		asTenants(with(`exported_namespace=~"$namespace", exported_namespace!=""`)) + ")"
}

// budgetSeconds returns a query for the time that the hourly budget needs to allow the given number of deletes.
// The first budget's worth is immediate, and each further one takes an hour.
func budgetSeconds(objects string) string {
	return `3600 * clamp_min(ceil(` + objects + ` / max(gleaner_budget_limit{job=~"$job"})) - 1, 0)`
}
