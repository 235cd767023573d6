package hub

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// hashPattern matches a commit or a blob's name, which come from outside and become paths.
var hashPattern = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)

// cache is one repository's part of the cache:
//
//	blobs/HASH              the content of a file
//	snapshots/COMMIT/FILE   a link to a blob
//	.no_exist/COMMIT/FILE   an empty marker: the commit has no such file
//	trees/COMMIT.json       the commit's files, if huggingface_hub has listed them
//	refs/REVISION           the commit in use for a branch or a tag
type cache struct{ root, locks, revision string }

func newCache(folder string, n hubName) cache {
	name := "models--" + strings.ReplaceAll(n.repository, "/", "--")
	return cache{filepath.Join(folder, name), filepath.Join(folder, ".locks", name), n.revision}
}

func (c cache) reference() string { return filepath.Join(c.root, "refs", c.revision) }

func (c cache) current() (snapshot, bool) {
	if hashPattern.MatchString(c.revision) {
		return snapshot{c, c.revision}, true
	}
	content, err := atomicfile.ReadFile(c.reference())
	commit := strings.TrimSpace(string(content))
	return snapshot{c, commit}, err == nil && hashPattern.MatchString(commit)
}

type snapshot struct {
	cache
	commit string
}

func (s snapshot) folder() string          { return filepath.Join(s.root, "snapshots", s.commit) }
func (s snapshot) path(name string) string { return filepath.Join(s.folder(), name) }
func (s snapshot) marker(name string) string {
	return filepath.Join(s.root, ".no_exist", s.commit, name)
}

func (s snapshot) has(name string) bool { return exists(s.path(name)) }

var errUnknown = errors.New("the cache lacks a file that the repository may have")

// lookUp returns a provider that fails unless the cache knows the answer.
func (s snapshot) lookUp() provider {
	var tree struct {
		Version int `json:"format_version"`
		Files   map[string]any
	}
	isListed := checkpoint.ReadJSON(filepath.Join(s.root, "trees", s.commit+".json"), &tree) == nil && tree.Version == 1
	return func(name string) (bool, error) {
		if s.has(name) {
			return true, nil
		} else if exists(s.marker(name)) || isListed && tree.Files[name] == nil {
			return false, nil
		}
		return false, fmt.Errorf("%w, %s", errUnknown, name)
	}
}

// markAbsent only saves the next call a request, so it may fail, as it does in a read-only cache.
func (s snapshot) markAbsent(name string) { _ = writeAtomically(s.marker(name), "") }

func (s snapshot) makeCurrent() error {
	if current, _ := s.current(); current == s {
		return nil
	}
	return writeAtomically(s.reference(), s.commit)
}

// link puts a blob into the snapshot. Windows allows most users only hard links. With neither kind
// it moves the blob, as huggingface_hub does, and a later commit must download it again.
func (s snapshot) link(blob, name string) error {
	path := s.path(name)
	target, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return err
	}
	return replaceWith(path, func(temporary string) error {
		// Wine says that it has made a link, and has not.
		if os.Symlink(target, temporary) == nil && exists(temporary) || os.Link(blob, temporary) == nil {
			return nil
		}
		return atomicfile.Rename(blob, temporary)
	})
}

func writeAtomically(path, content string) error {
	return replaceWith(path, func(temporary string) error { return os.WriteFile(temporary, []byte(content), 0o666) })
}

// replaceWith lets create make a file beside path, and renames it, so that others see all of it or nothing.
func replaceWith(path string, create func(temporary string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := path + "." + rand.Text()
	defer func() { _ = os.Remove(temporary) }()
	if err := create(temporary); err != nil {
		return err
	}
	return atomicfile.Rename(temporary, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
