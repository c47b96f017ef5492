package store

import (
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// release takes the file's pages out of the process's resident memory, where a store that has
// been read through would otherwise count in full. They stay in the kernel's page cache.
// The open transaction keeps bbolt from moving the mapping meanwhile.
func release(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
