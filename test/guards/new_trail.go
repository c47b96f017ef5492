package main

func init() {
	gaps := test{"internal/archive/audit", "TestTrailNamesEachPossibleGap"}
	guards["audit-store-replaced"] = []test{gaps}
	guards["audit-run-of-this-store"] = []test{gaps}
	guards["audit-unconfirmed-run"] = []test{gaps}
	guards["outbox-makes-room"] = []test{store("TestOutboxThatHasFilledTheDiskMakesRoomOnceItIsDelivered")}
	guards["outbox-reserve"] = guards["outbox-makes-room"]
	guards["outbox-limit"] = []test{cluster("TestDeletionsWaitWhileTheOutboxIsFull")}
	guards["standby-delivers"] = []test{cluster("TestStandbyDeliversWhatItDeletedWhileItLed")}
	guards["standby-resolves"] = []test{cluster("TestStandbyDeliversWhatItDeletedWhileItLed")}
}
