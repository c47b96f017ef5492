// Package storefile gives each cluster a store file of its own, even if
// one --store is used with several clusters, as a laptop's default is.
//
// The first cluster gets the file that --store names, and each other one gets a file beside it. A small
// file beside each store file says whose it is. That is not kept in the store, because a daemon locks its store.
package storefile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
)

const (
	ownerSuffix = ".cluster"
	// maxNamespaces bounds the requests that Identify sends.
	maxNamespaces = 4
	guessTimeout  = 3 * time.Second
)

// Cluster is what gleaner knows about a cluster's identity.
// Kubernetes gives a cluster no ID, but the UID of a Namespace is unique to it.
type Cluster struct {
	// Server is the API server's address.
	// It can change, and two clusters can have the same, so it decides only if no UID does.
	Server     string               `json:"server"`
	Namespaces map[string]types.UID `json:"namespaces,omitempty"`
}

// Identify reads kube-system, and a few of the given Namespaces, since Roles cannot grant the first.
// After an error, the result still holds the server's address.
func Identify(ctx context.Context, client *cluster.Client, namespaces []string) (Cluster, error) {
	c := Cluster{Server: client.Host, Namespaces: map[string]types.UID{}}
	for _, name := range append([]string{metav1.NamespaceSystem}, namespaces[:min(len(namespaces), maxNamespaces)]...) {
		namespace, err := client.GetOrFind(ctx, object.NamespaceKey(name))
		if err != nil && !apierrors.IsForbidden(err) {
			return c, err
		}
		if namespace != nil {
			c.Namespaces[name] = namespace.UID()
		}
	}
	return c, nil
}

// ID returns the most lasting thing that is known of the cluster.
func (c Cluster) ID() string {
	for _, name := range append([]string{metav1.NamespaceSystem}, slices.Sorted(maps.Keys(c.Namespaces))...) {
		if uid := c.Namespaces[name]; uid != "" {
			return string(uid)
		}
	}
	return c.Server
}

func (c Cluster) sharesUIDWith(other Cluster) bool {
	for name, uid := range c.Namespaces {
		if other.Namespaces[name] == uid {
			return true
		}
	}
	return false
}

// mayBe reports whether the address is the same, and no UID shows that the clusters differ.
// Only kube-system is never re-created.
func (c Cluster) mayBe(other Cluster) bool {
	const system = metav1.NamespaceSystem
	return c.Server == other.Server && (c.Namespaces[system] == "" || other.Namespaces[system] == "")
}

// ownersOf returns the cluster of each file that belongs to the store at path.
func ownersOf(path string) map[string]Cluster {
	owners, dir := map[string]Cluster{}, filepath.Dir(path)
	// A folder or a file that cannot be read counts as absent. Opening the store reports such a fault.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		suffix, isOurs := strings.CutPrefix(entry.Name(), filepath.Base(path))
		suffix, isOwner := strings.CutSuffix(suffix, ownerSuffix)
		if !isOurs || !isOwner || (suffix != "" && !strings.HasPrefix(suffix, ownerSuffix+"-")) {
			continue
		}
		var owner Cluster
		if data, err := os.ReadFile(path + suffix + ownerSuffix); err == nil && json.Unmarshal(data, &owner) == nil {
			owners[path+suffix] = owner
		}
	}
	return owners
}

// find returns the file that belongs to the cluster, if there is one.
func find(owners map[string]Cluster, c Cluster) (file string, found bool) {
	for _, matches := range []func(Cluster) bool{c.sharesUIDWith, c.mayBe} {
		for _, file := range slices.Sorted(maps.Keys(owners)) {
			if matches(owners[file]) {
				return file, true
			}
		}
	}
	return "", false
}

// Choose returns the file that the cluster has or would get.
// A store that names no cluster goes to the first that uses it.
func Choose(path string, c Cluster) string {
	owners := ownersOf(path)
	if file, found := find(owners, c); found {
		return file
	}
	_, isOwned := owners[path]
	if _, err := os.Stat(path); isOwned && !errors.Is(err, fs.ErrNotExist) { // guard: store-of-another-cluster
		sum := sha256.Sum256([]byte(cmp.Or(string(c.Namespaces[metav1.NamespaceSystem]), c.Server)))
		return fmt.Sprintf("%s%s-%x", path, ownerSuffix, sum[:4])
	}
	return path
}

// Guess is Choose for a caller that cannot wait long for the API server. It asks only if the store has been
// claimed. If there is no answer, it goes by the server's address, and returns "" if no file has that address.
func Guess(ctx context.Context, path string, client *cluster.Client, namespaces []string) string {
	owners := ownersOf(path)
	if len(owners) == 0 {
		return path
	}
	ctx, cancel := context.WithTimeout(ctx, guessTimeout)
	defer cancel()
	// The Namespaces that the daemons have recorded are the ones that can tell the clusters apart.
	for _, owner := range owners {
		isKnown := func(name string) bool { return name == metav1.NamespaceSystem || slices.Contains(namespaces, name) }
		namespaces = slices.Concat(namespaces, slices.DeleteFunc(slices.Sorted(maps.Keys(owner.Namespaces)), isKnown))
	}
	c, err := Identify(ctx, client, namespaces)
	if err == nil && len(c.Namespaces) > 0 {
		return Choose(path, c)
	}
	file, _ := find(owners, c)
	return file
}

// ForReading is Guess for a command, which creates no file. If the cluster has none, it returns
// path itself, together with the address of the cluster that path belongs to.
func ForReading(ctx context.Context, path string, client *cluster.Client) (file, otherServer string) {
	owners, file := ownersOf(path), Guess(ctx, path, client, nil)
	if _, isOwned := owners[file]; !isOwned {
		return path, owners[path].Server
	}
	return file, ""
}

// Claim records that a file belongs to the cluster. The caller must hold the file's lock.
func Claim(file string, c Cluster) error {
	// A run with fewer permissions must not lose the UIDs that an earlier run could read.
	if earlier := ownersOf(file)[file]; earlier.Namespaces != nil && (c.sharesUIDWith(earlier) || c.mayBe(earlier)) {
		maps.Copy(earlier.Namespaces, c.Namespaces)
		c.Namespaces = earlier.Namespaces
	}
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	partial := file + ownerSuffix + ".partial"
	if err := os.WriteFile(partial, data, 0o600); err != nil {
		return err
	}
	return os.Rename(partial, file+ownerSuffix)
}
