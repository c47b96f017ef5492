package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

type storeFlag struct{ path string }

func (f *storeFlag) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "store", "", "The `file` that holds pending deletions and the history. The default is gleaner/gleaner.db in the user's cache directory")
}

func (f *storeFlag) check() error {
	cache, err := os.UserCacheDir()
	f.path = strings.TrimSpace(f.path)
	if f.path == "" && err != nil {
		return fmt.Errorf("--store is needed, such as --store /var/lib/gleaner/gleaner.db, because %w", err)
	}
	f.path = cmp.Or(f.path, filepath.Join(cache, "gleaner", "gleaner.db"))
	return nil
}
