package main

func init() {
	guards["repeated-bookmark"] = []test{informer("TestBookmarksThatRepeatOneVersionHideNoStall")}
}
