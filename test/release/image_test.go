//go:build release

package release

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Under docker run nothing is mounted, and the user is the image's own or that of --user.
func TestImageHasAFolderForTheStore(t *testing.T) {
	r, image := release{t}, filepath.Join(t.TempDir(), "image.tar")
	anyGoProgram, err := os.Executable()
	r.must(err)
	r.run("go", "-C", "tools/release", "run", "./image", "-tag", "gleaner:test", "-o", image, anyGoProgram)
	config := r.run("bash", "-c", `tar -xOf "$0" "$(tar -tf "$0" | grep sha256:)"`, image)
	r.expect(config, "XDG_CACHE_HOME=/var/lib/gleaner")

	layer := r.run("bash", "-c", `tar -xOf "$0" "$(tar -tf "$0" | grep tar.gz)" | gunzip`, image)
	for files := tar.NewReader(strings.NewReader(layer)); ; {
		file, err := files.Next()
		if errors.Is(err, io.EOF) {
			t.Fatal("the image has no /var/lib/gleaner that every user can write to")
		}
		r.must(err)
		if file.Name == "var/lib/gleaner/" && file.Typeflag == tar.TypeDir && file.Mode&0o777 == 0o777 {
			return
		}
	}
}
