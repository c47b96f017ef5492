package main

// guard is a piece of code without which gleaner could delete wrongly, or lose a record.
type guard struct {
	name, file    string
	code, instead string
	// test is the arguments of the go test that must fail.
	test []string
}

var (
	simulation = []string{"./internal/controller", "-run=Simulation"}
	rules      = []string{"./internal/policy"}
	damage     = []string{"./store", "-run=Damage|Newer"}
)

func script(test string) []string { return []string{"./internal/controller", "-run=" + test} }

func cluster(test string) []string {
	return []string{"./test/integration", "-run=" + test, "-patience=25s"}
}

const (
	deleteGo  = "internal/controller/delete.go"
	observeGo = "internal/controller/observe.go"
	witnessGo = "internal/controller/witness.go"
	judgeGo   = "internal/controller/judge.go"
)

var guards = []guard{
	{"sim: caches filled", "internal/controller/caches.go", "return !c.index.Complete(read) })", "return false })", simulation},
	{"sim: watches up", deleteGo, "stale != nil {", "stale != nil && false {", simulation},
	{"sim: a Job's event restarts the clock", observeGo, "e != nil && restart &&", "e != nil && false &&", simulation},
	{"sim: events before the caches are filled", observeGo, "if c.early != nil {", "if false {", simulation},
	{"sim: a namesake inherits no clock", judgeGo, "(o == nil || o.UID != e.uid)", "o == nil", simulation},
	{"sim: no second DELETE", judgeGo, "e != nil && e.deleted && !o.Terminating", "false", simulation},
	{"sim: parent confirmed by name", witnessGo, "q.owner, q.parentsByName)", "q.owner)", simulation},
	{"sim: Job confirmed by UID", witnessGo, "q.endpoints, q.parentsByUID,", "q.endpoints,", simulation},
	{"sim: Pods confirmed", witnessGo, "q.selectedPods, q.users, q.endpoints,", "q.users, q.endpoints,", simulation},
	{"sim: a failed read confirms nothing", witnessGo, "return err\n\t\t}\n\t}\n\treturn nil\n}\n\n// list returns", "return nil\n\t\t}\n\t}\n\treturn nil\n}\n\n// list returns", simulation},
	{"sim: a stale list is not used", deleteGo, "found.expired(c.Clock.Now())", "false", simulation},
	{"sim: judged again after confirming", deleteGo, "again, err := c.prepare(key)", "again, err := a, error(nil)", simulation},
	{"sim: pause holds at the last moment", deleteGo, "case !c.MayDelete():", "case false:", simulation},
	{"sim: intent on disk first", deleteGo, "if err := c.flush(); err != nil {", "if err := error(nil); err != nil {", simulation},
	{"sim: manifest on disk first", deleteGo, `if a.object.Kind.WhyNotRestorable() != "" {`, "if true {", simulation},
	{"sim: budget", "internal/controller/turn.go", "return c.DryRun || float64", "return true || float64", simulation},
	{"sim: a lost reply is settled", deleteGo, "c.doubt(a)", "c.withdraw(a)", simulation},
	{"sim: a crash's DELETE is settled", "internal/controller/records.go", "c.doubts[key] = d", "c.Store.Abandon(d)", simulation},
	{"sim: grace", "internal/policy/orphan.go", "j.timed(reason, j.OrphanGrace,", "j.timed(reason, 0,", simulation},
	{"sim: keep mark", "internal/policy/judge.go", "case o.Marks().Keep:", "case false:", simulation},
	{"sim: terminating", "internal/policy/judge.go", "case o.Terminating:", "case false:", simulation},
	{"sim: endpoints", "internal/policy/service.go", "if slice.HasEndpoints {", "if false {", simulation},
	{"sim: a terminating slice is no evidence", "internal/policy/service.go", " && !slice.Terminating", "", simulation},
	{"sim: subdomain", "internal/object/job.go", "o.use(kinds.Service, pod.Subdomain)", "", simulation},

	{"a list older than the orphan is not used", "internal/controller/shared.go", " || l.began.Before(notBefore)", "", script("Shared")},
	{"script: events before the caches are filled", observeGo, "if c.early != nil {", "if false {", script("BeforeItsService")},
	{"script: catch-up", "internal/controller/caches.go", " || c.Clock.Now().Before(state.trustedFrom)", "", script("CatchUp")},
	{"script: catch-up before the cache is filled", "internal/controller/caches.go", "state.up && !up {", "state.up && !up && c.index.Complete(kind) {", script("CatchUp")},
	{"script: a drain's wait for a list ends", "internal/controller/drain.go", "(len(unfilled) == 0 || overdue)", "len(unfilled) == 0", script("DrainGivesUp")},
	{"script: a store replaced by another's flush", "internal/controller/flush.go", "resets != c.resets {", "err != nil {", script("StoreReplaced")},
	{"script: a namesake's DELETE in doubt", "internal/controller/outcome.go", "if earlier.UID != string(a.object.UID) {", "if false {", script("Namesake")},
	{"orphan finalizer", "internal/policy/judge.go", "case o.OrphanFinalizer:", "case false:", rules},
	{"Namespace's keep mark", "internal/policy/judge.go", "case j.namespaceMarks().Keep:", "case false:", rules},
	{"a workload's owner", "internal/policy/workload.go", "if o.Kind == kinds.Pod || !j.allows(owner.Type) {", "if o.Kind == kinds.Pod {", rules},
	{"managed markers", "internal/object/marks.go", "marks.Managed = r.Markers[i]", "", rules},
	{"bad TTL", "internal/policy/workload.go", `case marks.TTL.Problem != "":`, "case false:", rules},
	{"cleanPodPolicy None", "internal/policy/workload.go", "case o.Finish.Pods == object.KeepsPods:", "case false:", rules},
	{"foreign slices", "internal/policy/slice.go", "if j.o.Foreign {", "if false {", rules},
	{"fingerprint", "internal/policy/orphan.go", " || clock.Fingerprint != hash.Sum64()", "", rules},
	{"Retain", "internal/policy/companion.go", "o.Kind == kinds.Volume && !o.Retained", "false", rules},
	{"Funnel's ID in the name", "internal/object/funnel.go", `strings.Contains("-"+o.Name+"-", "-"+id+"-")`, "true", rules},

	{"store: pages", "store/open.go", "checkPages(s.path, db.Info().PageSize); err != nil", "error(nil); err != nil", damage},
	{"store: digest", "store/open.go", "err == nil && digest != 0", "false", damage},
	{"store: checksums", "store/format.go", " || binary.BigEndian.Uint32(sealed) != checksum(bucket, key, sealed[4:])", "", damage},
	{"store: newer format", "store/open.go", "version > formatVersion", "false", damage},

	{"cluster: resourceVersion precondition", "internal/cluster/write.go", ", ResourceVersion: &o.ResourceVersion}", "}", cluster("MarkedBetween")},
	{"cluster: UID precondition", "internal/cluster/write.go", "{UID: &o.UID, ", "{", cluster("UIDAlone")},
	{"cluster: silence counts across watches", "informer/listwatch.go", "stallAfter - time.Since(*r.heard.Load())", "stallAfter", cluster("SaidNothing")},
	{"cluster: a namespace's own watch", "informer/health.go", "namespace, s.down[namespace] == 0)", "namespace, true)", cluster("OneNamespace")},
	{"cluster: a slow Pod list", deleteGo, "found.expired(c.Clock.Now())", "false", cluster("TooSlow")},
	{"cluster: settling in a pause", "internal/controller/controller.go", "work(c.toSettle, 1, c.keepSettling)", "", cluster("SettledDuring")},
	{"cluster: settling with the budget spent", "internal/controller/controller.go", "work(c.toSettle, 1, c.keepSettling)", "", cluster("SettledWith")},
	{"cluster: a Service waits for its owner's cache", "internal/policy/judge.go", ".With(r.Kinds.Where((*kinds.Kind).HasCleanPodPolicy)...)", "", cluster("KeepsItsClock")},
	{"cluster: background propagation", "internal/cluster/write.go", "new(metav1.DeletePropagationBackground)", "nil", cluster("JobGoesWithItsPods")},
	{"cluster: a bare 404 proves nothing", "internal/cluster/errors.go", " && !apierrors.IsUnexpectedServerError(err)", "", cluster("FailedConfirmation/gateway")},
	{"cluster: dry run", deleteGo, "if c.DryRun {\n\t\treturn c.rehearse", "if false {\n\t\treturn c.rehearse", cluster("OnceDrains")},
	{"cluster: a frozen leader", "internal/election/election.go", " && time.Since(*renewed) < e.config.RenewDeadline", "", cluster("Frozen")},
	{"cluster: slices of a Service with no selector", witnessGo, "q.users, q.endpoints,", "q.users,", cluster("NoSelector")},
	{"cluster: a companion's users", witnessGo, "q.users, q.endpoints,", "q.endpoints,", cluster("SavesTheClaim")},
	{"cluster: Kubeflow's owner", witnessGo, "q.owner, q.parentsByName)", "q.parentsByName)", cluster("RestartedUnseen")},
	{"cluster: Namespace read again", deleteGo, "err = c.refreshNamespace(ctx, key.Namespace, &found)", "", cluster("UnreadableNamespace")},
	{"cluster: adoption's precondition", "internal/cluster/write.go", "UID: o.UID, ResourceVersion: o.ResourceVersion,", "", cluster("AdoptionCannot")},
	{"cluster: adoption's Job", "internal/controller/adopt.go", "live == nil || live.UID != job.UID ||", "live == nil ||", cluster("NotAdopted")},
	{"cluster: no Secret in a DELETE's reply", "internal/cluster/client.go", `SetHeader("Accept", acceptMetadata).`, "", cluster("SecretData")},
}
