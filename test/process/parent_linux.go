package process

import "syscall"

// dieWithParent makes the kernel kill the child when its parent exits, so that
// a test binary that times out or is killed leaves no server running.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
