// Command compat checks that gleaner still offers what each release offered: commands and flags,
// chart values and metrics.
//
// The command describes that surface as facts, and compares the facts with the records in testdata.
// The records are committed because a CI checkout may have no git history to build a release from.
//
//	make compat                                     # check the working tree against every record
//	make compat-record RELEASE=NAME [SOURCE=FOLDER] # record a release, from this checkout or another
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"gleaner/test/process"
)

func main() {
	source := flag.String("source", process.Root(), "The `folder` of the checkout to describe")
	release := flag.String("record", "", "Record the checkout as the release of this `name`, in place of checking the checkout")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), *source, *release); err != nil {
		fmt.Fprintln(os.Stderr, "compat:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, source, release string) error {
	current, err := describe(ctx, source)
	if err != nil {
		return err
	}
	records := filepath.Join(process.Root(), "test", "compat", "testdata")
	if release != "" {
		return writeRecord(records, release, current)
	}
	return check(os.Stdout, records, current)
}
