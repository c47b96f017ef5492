package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/daemon/storefile"
	"gleaner/internal/object"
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

// file returns the store file of the kubeconfig's cluster. Without a kubeconfig, it is the file that --store names.
func (f *storeFlag) file(command *cobra.Command, connection *connectionFlags) string {
	_, client, err := connection.connect(&object.Reader{})
	if err != nil {
		return f.path
	}
	file, otherServer := storefile.ForReading(command.Context(), f.path, client)
	if otherServer != "" {
		warningLog(command).Warn("the kubeconfig's cluster has no store here, so this answer is about another cluster", "store", file, "server", otherServer)
	}
	return file
}
