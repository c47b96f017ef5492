package main

func health() *board {
	b := newBoard("gleaner-health", "Health", "Whether gleaner is at work, on time and within its limits.")
	const job = `{job=~"$job"}`
	rate := func(by, metric string) string {
		return "sum by (" + by + ") (rate(" + metric + job + "[$__rate_interval]))"
	}
	quantile := func(q, by, histogram string) string {
		return "histogram_quantile(" + q + ", " + rate(by+", le", histogram+"_bucket") + ")"
	}

	b.stat(about{"Leader", "bool_yes_no", "Whether a replica holds the Lease. With none, nothing is deleted."}, oneIsGood, "max(gleaner_leader"+job+")")
	b.paused()
	b.stat(about{"Watches up", "bool_yes_no", "Whether every watch is open. Deletions wait for a watch that supplies their evidence."}, oneIsGood, "min(gleaner_watch_up"+job+")")
	b.stat(about{"Store failing", "bool_yes_no", "Whether the store cannot be written. Nothing is deleted then."}, oneIsBad, "max(gleaner_store_failing"+job+")")
	b.stat(about{"Budget used", "percentunit", "The share of the hourly budget that is spent. With no budget, 0."}, oneIsOdd, "max(gleaner_budget_spent"+job+" / gleaner_budget_limit"+job+")")
	b.stat(about{"Uptime", "s", "Time since the youngest replica started."}, neutral, "time() - max(process_start_time_seconds"+job+")")

	b.row("Deletions")
	b.graph(about{"Lateness", "s", "Time from an object's deadline to its deletion. It is high while a backlog drains."},
		query{"{{kind}} p99", quantile("0.99", "kind", "gleaner_deletion_lateness_seconds")},
		query{"{{kind}} median", quantile("0.5", "kind", "gleaner_deletion_lateness_seconds")})
	b.graph(about{"Errors", "ops", "Failed DELETEs, and failed reads before them. A 409 is an object that changed in time to be saved."},
		query{"delete {{kind}} {{code}}", rate("kind, code", "gleaner_deletion_errors_total")},
		query{"confirm {{kind}} {{code}}", rate("kind, code", "gleaner_confirmation_errors_total")})
	b.graph(about{"Queue depth", "short", "Keys that wait to be judged, and due ones that wait for a worker."}, query{"{{name}}", "sum by (name) (workqueue_depth" + job + ")"})
	b.graph(about{"Budget", "short", "Deletes in the last hour, and the most that are allowed."},
		query{"spent", "max(gleaner_budget_spent" + job + ")"}, query{"limit", "max(gleaner_budget_limit" + job + ") < +Inf"})

	b.row("API server")
	b.graph(about{"Requests", "reqps", "Requests by method and status. When nothing is due, only Lease renewals and watches remain."}, query{"{{method}} {{code}}", rate("method, code", "rest_client_requests_total")})
	b.graph(about{"Request time", "s", "The 99th percentile of the time that requests take."}, query{"{{verb}}", quantile("0.99", "verb", "rest_client_request_duration_seconds")})
	b.graph(about{"Watches", "short", "1 while every watch of the kind is open."}, query{"{{kind}}", "min by (kind) (gleaner_watch_up" + job + ")"})
	b.graph(about{"Watch errors", "ops", "Lists and watches that failed or stalled."}, query{"{{kind}}", rate("kind", "gleaner_watch_errors_total")})

	b.row("Process")
	b.graph(about{"Memory", "bytes", "Resident memory, and the part of it that is Go's heap."},
		query{"resident {{instance}}", "process_resident_memory_bytes" + job}, query{"heap {{instance}}", "go_memstats_heap_inuse_bytes" + job})
	b.graph(about{"CPU", "percentunit", "CPU time used, as a share of one core."}, query{"{{instance}}", rate("instance", "process_cpu_seconds_total")})
	b.graph(about{"Store size", "bytes", "The used part of the store's file, which never shrinks."}, query{"store", "max(gleaner_store_size_bytes" + job + ")"})
	b.graph(about{"Store faults", "short", "Failed writes, and damaged files that were moved aside, since the process started."},
		query{"write errors", "sum(gleaner_store_write_errors_total" + job + ")"}, query{"resets", "sum(gleaner_store_resets_total" + job + ")"})
	return b
}
