package main

func init() {
	runtimeIsDown := cluster("TestWorkloadWaitsForAContainerRuntimeThatIsDown")
	grows := cluster("TestLogThatGrowsIsWrittenAgain")
	guards["ask-kubelet-twice"] = []test{runtimeIsDown}
	guards["runtime-down-holds"] = []test{runtimeIsDown}
	guards["only-an-ended-log-is-final"] = []test{grows}
	guards["same-size-is-not-same"] = []test{grows}
	guards["pods-of-a-changed-workload"] = []test{script("TestWorkloadIsArchivedAgainIfItChangesBeforeItsDeletion")}
	guards["failing-node-rests"] = []test{{"internal/controller/archiver", "TestFailingNodesHoldOnlyAFewWorkers"}}
}
