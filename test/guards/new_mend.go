package main

func init() {
	guards["log-reaches-last-stamp"] = []test{{"internal/cluster", "TestCutLogIsNoticedThoughItsLastLinesOccurEarlier"}}
	guards["audit-mark-before-intent"] = []test{trailGaps}
}
