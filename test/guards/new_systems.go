package main

func init() {
	guards["server-side-apply"] = []test{rule("TestWhatAProgramAppliedStays")}
	guards["marker-of-a-deployed-run"] = []test{rule("TestMarkerThatTektonCopiedIsNone")}
	guards["marker-of-an-unknown-writer"] = []test{rule("TestMarkerThatTektonCopiedIsNone")}
	guards["lost-container"] = []test{rule("TestPodWithALostContainerCountsFromItsLatestTime")}
}
