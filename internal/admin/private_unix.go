//go:build unix

package admin

import "syscall"

// makeNewFilesPrivate sets the umask, because a chmod afterwards would leave a moment in which any user
// could connect to a socket.
func makeNewFilesPrivate() (restore func()) {
	previous := syscall.Umask(0o177)
	return func() { syscall.Umask(previous) }
}
