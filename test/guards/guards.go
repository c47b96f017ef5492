package main

// test is a run of go test that must fail when a guard is taken out.
type test struct{ pkg, run string }

var (
	simulation = test{"./internal/controller", "Simulation"}
	rules      = test{"./internal/policy", "Test"}
	damage     = test{"./store", "Damage|Newer"}
)

func script(run string) test { return test{"./internal/controller", run} }

func informer(run string) test { return test{"./informer", run} }

const integration = "./test/integration"

func cluster(run string) test { return test{integration, run} }

// guards maps the name in each guard's comment to the tests that must each notice that the guard is gone.
var guards = map[string][]test{
	// The archive.
	"archive-before-delete":   {cluster("ArchiveThatCannot")},
	"archive-of-this-version": {cluster("ArchiveIsWrittenAgain")},
	"log-never-shrinks":       {cluster("ArchiveIsWrittenAgain")},
	"failed-write-holds":      {cluster("ArchiveThatCannot")},
	"failed-pod-holds":        {cluster("ArchiveThatCannot")},
	"audit-outbox":            {cluster("ArchiveThatCannot")},
	"audit-at-least-once":     {cluster("ArchiveThatCannot")},
	"log-error-holds":         {cluster("ArchiveExcuses")},
	"log-cut-off":             {cluster("ArchiveExcuses")},
	"error-in-log-body":       {cluster("ArchiveExcuses")},
	"ask-kubelet-twice":       {cluster("ArchiveExcuses")},
	"pods-unknown":            {cluster("ArchiveFindsThePods")},
	"dots-in-path":            {{"./internal/archive", "NoName"}},

	// Reading lists, and waiting for them.
	"rest-of-backlog-released": {cluster("WholeBacklog")},
	"reply-is-a-list":          {{"./internal/cluster", "OnlyAWholeList"}},

	// The rules.
	"scope":                             {rules},
	"terminating":                       {simulation},
	"orphan-finalizer":                  {rules},
	"keep-mark":                         {simulation},
	"namespace-keep-mark":               {rules},
	"bad-mark":                          {rules},
	"namespace-bad-mark":                {rules},
	"implausible-finish-time":           {rules},
	"many-owners":                       {rules},
	"many-uses":                         {rules},
	"managed-markers":                   {rules},
	"deadline":                          {simulation},
	"workload-owner":                    {rules},
	"no-finish-time":                    {rules},
	"bad-ttl":                           {rules},
	"clean-pod-policy":                  {rules},
	"holds":                             {simulation},
	"min-ttl":                           {rules},
	"expression-error":                  {rules},
	"yaml-tag":                          {{"./internal/kinds", "Negation"}},
	"endpoints":                         {simulation},
	"terminating-slice":                 {simulation},
	"subdomain":                         {simulation},
	"foreign-slice":                     {rules},
	"fingerprint":                       {rules},
	"label-is-no-name":                  {rules},
	"parent-kind-unserved":              {rules},
	"name-is-a-parameter":               {rules},
	"custom-pod-templates":              {rules},
	"external-name-parent-seen":         {rules},
	"namespace-labels-unknown":          {rules},
	"keep-rule":                         {rules},
	"over-limit-needs-a-group":          {rules},
	"over-limit-shortens-only-settings": {rules},
	"max-ttl-exemptions":                {rules},
	"notice-given":                      {rules},
	"notice-of-another-replica":         {rules},
	"verify-kept-of-pods":               {cluster("MarkOnAPodsClaim")},
	"dependent-kept":                    {cluster("KeepMarkKeeps")},
	"owner-follows-its-dependents":      {cluster("KeepMarkKeeps")},
	"notice-period":                     {rules},
	"regroup":                           {{"./internal/index", "Regrouped"}},
	"notice-ends-with-verdict":          {cluster("NoticeStartsAgain")},
	"dry-run-announces-nothing":         {cluster("DryRunAnnounces")},
	"notice-event":                      {cluster("NoticeWaitsForItsEvent")},
	"empty-key-in-rule":                 {{"./cmd/gleaner", "Config"}},
	"config-defaults-to-dry-run":        {{"./cmd/gleaner", "Config"}},
	"parent-seen":                       {rules},
	"min-grace":                         {rules},
	"selects-everything":                {rules},
	"airflow":                           {rules},
	"stuck-never-started":               {rules},
	"all-pods-stuck":                    {rules},
	"cached-users":                      {rules},
	"binds-others":                      {rules},
	"reclaim-policy":                    {rules},
	"funnel-id-in-name":                 {rules},

	// The caches.
	"caches-synced":               {simulation},
	"watches-up":                  {simulation},
	"catch-up":                    {script("CatchUp")},
	"event-restarts-grace":        {simulation},
	"events-before-sync":          {script("BeforeItsService")},
	"new-uid-new-timer":           {simulation},
	"no-second-delete":            {simulation},
	"store-replaced":              {script("StoreReplaced")},
	"drain-sync-timeout":          {script("DrainGivesUp")},
	"too-many-events-before-sync": {script("TooManyEvents")},
	"watched-after-list":          {simulation},
	"released-at-once":            {script("AsSoonAs")},
	"stall":                       {informer("Stalls"), informer("SaidNothing")},
	"down-between-watches":        {informer("UntilTheNext")},
	"behind-until-listed":         {informer("ConsistentList")},
	"consistent-relist":           {informer("ConsistentList")},
	"crd-discovery":               {informer("Gateway")},
	"watch-down":                  {informer("OneNamespace")},
	"owner-cache":                 {cluster("KeepsItsClock")},

	// The live checks.
	"verify-pods":                {simulation},
	"verify-users":               {simulation, cluster("SavesTheClaim")},
	"verify-parent-by-name":      {simulation},
	"verify-parent-by-uid":       {simulation},
	"verify-endpoints":           {cluster("NoSelector")},
	"verify-owner":               {cluster("RestartedUnseen")},
	"failed-read-is-not-absence": {simulation},
	"list-newer-than-orphan":     {{"./internal/verify", "Shared"}},
	"stale-list":                 {simulation, cluster("TooSlow")},
	"namespace-read-again":       {simulation},
	"namespace-differs":          {simulation},
	"running-parents-are-cached": {cluster("RunnersLeftovers")},
	"spark-driver":               {cluster("SparkDriver")},
	"verify-application":         {cluster("SparkDriver")},
	"verify-backends":            {cluster("NetworkAndCustom")},
	"verify-parent-by-label":     {cluster("ParentThatTheCache")},
	"verify-stuck":               {cluster("StartedUnseen")},
	"templates-required":         {cluster("OwnLabelWorks")},
	"verify-subdomain":           {cluster("SavesItsSubdomain")},
	"verify-peers":               {script("KeepLast")},
	"many-labels":                {cluster("SmallPages")},
	"bare-404":                   {cluster("FailedConfirmation/gateway")},

	// The DELETE.
	"evaluate-after-verify":           {simulation},
	"pause-at-last-moment":            {simulation},
	"intent-on-disk":                  {simulation},
	"manifest-on-disk":                {simulation},
	"budget":                          {simulation},
	"budget-at-intent":                {script("LastOfTheBudget")},
	"lost-reply":                      {simulation},
	"resolve-after-crash":             {simulation},
	"resolved-once":                   {simulation},
	"unconfirmed-delete-of-same-name": {script("SameName")},
	"resolver-has-own-worker":         {cluster("SettledDuring")},
	"dry-run":                         {cluster("OnceDrains")},
	"uid-precondition":                {cluster("UIDAlone")},
	"version-precondition":            {cluster("MarkedBetween")},
	"background-propagation":          {cluster("JobGoesWithItsPods")},
	"no-secret-in-reply":              {cluster("SecretData")},
	"adoption-precondition":           {cluster("AdoptionCannot")},
	"adoption-job-uid":                {cluster("NotAdopted")},
	"parking":                         {script("HoldsUp")},
	"unconfirmed-share":               {script("HoldsUp")},
	"pause-outlives-lease":            {cluster("SomeoneReplaces")},
	"successor-has-a-disk":            {cluster("HandsOver")},
	"frozen-leader":                   {cluster("Frozen")},

	// The store.
	"store-removed":            {{"./store", "Removed"}},
	"store-of-another-cluster": {cluster("TwoClusters")},
	"store-pages":              {damage},
	"store-digest":             {damage},
	"store-checksums":          {damage},
	"store-newer-format":       {damage},
}
