package store

import (
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// releaseMemory removes the mapped file from the process's resident memory. Otherwise, after a full
// scan, the whole file would count as gleaner's memory. The pages stay in the kernel's page cache.
// The open transaction prevents bbolt from remapping the file during the call.
func releaseMemory(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
