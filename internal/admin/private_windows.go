package admin

// makeNewFilesPrivate has nothing to do, because on Windows a socket takes the permissions of its folder.
func makeNewFilesPrivate() (restore func()) { return func() {} }
