package main

func health() *board {
	b := newBoard("gleaner-health", "Health",
		"Whether gleaner is running, deleting on time, and staying within its limits.")
	const job = `{job=~"$job"}`
	rate := func(by, metric string) string {
		return "sum by (" + by + ") (rate(" + metric + job + "[$__rate_interval]))"
	}
	quantile := func(q, by, histogram string) string {
		return "histogram_quantile(" + q + ", " + rate(by+", le", histogram+"_bucket") + ")"
	}

	b.stat(panelInfo{"Leader", "bool_yes_no", "Whether a replica holds the Lease. Without a leader, nothing is deleted."},
		oneIsGood, "max(gleaner_leader"+job+")")
	b.paused()
	b.stat(panelInfo{"Watches up", "bool_yes_no",
		"Whether every watch is open. While a watch is down, the deletions that depend on its kind are postponed."},
		oneIsGood, "min(gleaner_watch_up"+job+")")
	b.stat(panelInfo{"Store failing", "bool_yes_no",
		"Whether writes to the store are failing. gleaner deletes nothing until they succeed."},
		oneIsBad, "max(gleaner_store_failing"+job+")")
	b.stat(panelInfo{"Budget used", "percentunit",
		"The share of the hourly budget that is spent. It is 0 if the budget is unlimited."},
		oneIsWarning, "max(gleaner_budget_spent"+job+" / gleaner_budget_limit"+job+")")
	b.stat(panelInfo{"Uptime", "s", "Time since the newest replica started."},
		neutral, "time() - max(process_start_time_seconds"+job+")")

	b.row("Deletions")
	b.graph(panelInfo{"Lateness", "s",
		"Time from an object's deadline to its deletion. It is high while a backlog drains."},
		query{"{{kind}} p99", quantile("0.99", "kind", "gleaner_deletion_lateness_seconds")},
		query{"{{kind}} median", quantile("0.5", "kind", "gleaner_deletion_lateness_seconds")})
	b.graph(panelInfo{"Errors", "ops",
		"Failed DELETE requests, and failed live checks before them. A 409 is harmless: the object changed after " +
			"gleaner evaluated it, so the API server rejected the DELETE."},
		query{"delete {{kind}} {{code}}", rate("kind, code", "gleaner_deletion_errors_total")},
		query{"live check {{kind}} {{code}}", rate("kind, code", "gleaner_confirmation_errors_total")})
	b.graph(panelInfo{"Queue depth", "short",
		"Objects waiting to be evaluated (the queue named judge), and due objects waiting for a worker (the queue " +
			"named delete)."},
		query{"{{name}}", "sum by (name) (workqueue_depth" + job + ")"})
	b.graph(panelInfo{"Budget", "short", "Deletes in the last hour, and the hourly limit."},
		query{"spent", "max(gleaner_budget_spent" + job + ")"}, query{"limit", "max(gleaner_budget_limit" + job + ") < +Inf"})

	b.row("Archive, if the release has one")
	b.graph(panelInfo{"Archives", "ops", "Workloads that were archived whole."},
		query{"{{kind}}", rate("kind", "gleaner_archives_total")})
	b.graph(panelInfo{"Time until a log is safe", "s",
		"Time from a container's end until its log was in the archive. A backlog shows as a peak."},
		query{"median", quantile("0.5", "job", "gleaner_archive_log_delay_seconds")},
		query{"99%", quantile("0.99", "job", "gleaner_archive_log_delay_seconds")})
	b.graph(panelInfo{"Missed logs", "short",
		"Pods whose logs were lost before they could be archived, since the process started."},
		query{"{{cause}}", "sum by (cause) (gleaner_archive_missed_total" + job + ")"})
	b.graph(panelInfo{"Archive errors", "short",
		"Failed attempts to archive a workload, since the process started. The source is sink if the archive could " +
			"not be written, and cluster if a manifest or a log could not be read."},
		query{"{{kind}} {{source}}", "sum by (kind, source) (gleaner_archive_errors_total" + job + ")"})
	b.graph(panelInfo{"Held for the archive", "short",
		"Workloads that are due, but stay because the last attempt to archive them failed."},
		query{"held", "max(gleaner_archive_held" + job + ")"})
	b.graph(panelInfo{"Audit trail failing", "bool_yes_no",
		"Whether the last write to the audit trail failed. Its entries then wait in the store."},
		query{"failing", "max(gleaner_audit_failing" + job + ")"})
	b.graph(panelInfo{"Audit outbox", "bytes", "Entries that wait for the audit trail. From 32 MiB, nothing is deleted."},
		query{"outbox", "max(gleaner_audit_outbox_bytes" + job + ")"})

	b.row("API server")
	b.graph(panelInfo{"Requests", "reqps",
		"Requests by method and status. When nothing is due, only Lease renewals and watches remain."},
		query{"{{method}} {{code}}", rate("method, code", "rest_client_requests_total")})
	b.graph(panelInfo{"Request latency", "s", "The 99th percentile of the latency of requests to the API server."},
		query{"{{verb}}", quantile("0.99", "verb", "rest_client_request_duration_seconds")})
	b.graph(panelInfo{"Watches", "short", "1 while every watch of the kind is open."},
		query{"{{kind}}", "min by (kind) (gleaner_watch_up" + job + ")"})
	b.graph(panelInfo{"Watch errors", "ops", "Lists and watches that failed or stalled."},
		query{"{{kind}}", rate("kind", "gleaner_watch_errors_total")})

	b.row("Process")
	b.graph(panelInfo{"Memory", "bytes", "Resident memory, and the part of it that is Go's heap."},
		query{"resident {{instance}}", "process_resident_memory_bytes" + job},
		query{"heap {{instance}}", "go_memstats_heap_inuse_bytes" + job})
	b.graph(panelInfo{"CPU", "percentunit", "CPU time used, as a share of one core."},
		query{"{{instance}}", rate("instance", "process_cpu_seconds_total")})
	b.graph(panelInfo{"Store size", "bytes", "The used part of the store's file, which never shrinks."},
		query{"store", "max(gleaner_store_size_bytes" + job + ")"})
	b.graph(panelInfo{"Store errors", "short",
		"Failed writes, and damaged files that were moved aside, since the process started."},
		query{"write errors", "sum(gleaner_store_write_errors_total" + job + ")"},
		query{"resets", "sum(gleaner_store_resets_total" + job + ")"})
	return b
}
