// Command image builds gleaner's image from its Linux binaries, with crane's library. It needs
// no container engine and no base image, and the same binaries always give the same digest.
package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"encoding/pem"
	"errors"
	"flag"
	"io"
	"log"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

var (
	tag = flag.String("tag", "", "write one binary's image with this NAME:TAG, as a file for docker load; "+
		"without it, write an OCI layout for all the binaries")
	output = flag.String("o", "", "the file or folder to write")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(binaries []string) error {
	if *output == "" || len(binaries) == 0 {
		return errors.New("usage: image [-tag NAME:TAG] -o PATH BINARY")
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, binary := range binaries {
		image, platform, err := build(binary)
		if err != nil {
			return err
		}
		if *tag != "" {
			reference, err := name.NewTag(*tag)
			if err != nil {
				return err
			}
			return tarball.WriteToFile(*output, reference, image)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	_, err := layout.Write(*output, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index}))
	return err
}

func build(binary string) (v1.Image, *v1.Platform, error) {
	info, infoErr := buildinfo.ReadFile(binary)
	files, err := rootFileSystem(binary)
	if err := errors.Join(infoErr, err); err != nil {
		return nil, nil, err
	}
	config := &v1.ConfigFile{OS: "linux", RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Entrypoint: []string{"/usr/local/bin/gleaner"}, Cmd: []string{"--help"}, User: "65532:65532",
		Env:          []string{"PATH=/usr/local/bin", "XDG_CACHE_HOME=/var/lib/gleaner"},
		ExposedPorts: map[string]struct{}{"8080/tcp": {}},
	}}
	for _, setting := range info.Settings {
		if setting.Key == "GOARCH" {
			config.Architecture = setting.Value
		}
	}
	layer, layerErr := tarball.LayerFromOpener(
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithMediaType(types.OCILayer))
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1),
		types.OCIConfigJSON), config)
	if err := errors.Join(layerErr, err); err != nil {
		return nil, nil, err
	}
	image, err = mutate.AppendLayers(image, layer)
	return image, config.Platform(), err
}

// rootFileSystem returns the image's only layer, as a tar file.
func rootFileSystem(binary string) ([]byte, error) {
	program, err := os.ReadFile(binary)
	var certificates, layer bytes.Buffer
	for root := range bundle.Roots() {
		// A PEM file cannot say that Mozilla trusts a root only up to some date, so such a root is left out.
		if root.Constraint == nil {
			err = errors.Join(err, pem.Encode(&certificates, &pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}))
		}
	}
	w := tar.NewWriter(&layer)
	for _, file := range []struct {
		name    string
		mode    int64
		content []byte
	}{
		{"etc/", 0o755, nil}, {"etc/ssl/", 0o755, nil}, {"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, certificates.Bytes()},
		{"tmp/", 0o1777, nil},
		{"usr/", 0o755, nil}, {"usr/local/", 0o755, nil}, {"usr/local/bin/", 0o755, nil},
		{"usr/local/bin/gleaner", 0o755, program},
		// This holds the store if no volume is mounted. Like /tmp, it must work for any user that docker run is given.
		{"var/", 0o755, nil}, {"var/lib/", 0o755, nil}, {"var/lib/gleaner/", 0o1777, nil},
	} {
		headerErr := w.WriteHeader(&tar.Header{Name: file.name, Mode: file.mode, Size: int64(len(file.content))})
		_, writeErr := w.Write(file.content)
		err = errors.Join(err, headerErr, writeErr)
	}
	err = errors.Join(err, w.Close())
	return layer.Bytes(), err
}
