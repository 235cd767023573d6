package hub

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
)

// hashPattern matches a commit or a blob's name, which come from outside and become paths.
var hashPattern = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)

// cache is one repository's part of the cache:
//
//	blobs/HASH              the content of a file
//	snapshots/COMMIT/FILE   a link to a blob
//	.no_exist/COMMIT/FILE   an empty marker: the commit has no such file
//	refs/main               the commit in use
type cache struct{ root, locks string }

func newCache(folder, repository string) cache {
	name := "models--" + strings.ReplaceAll(repository, "/", "--")
	return cache{filepath.Join(folder, name), filepath.Join(folder, ".locks", name)}
}

func (c cache) reference() string { return filepath.Join(c.root, "refs", "main") }

func (c cache) current() (snapshot, bool) {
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

// lookUp is a [provider] that fails unless the cache knows the answer.
func (s snapshot) lookUp(name string) (bool, error) {
	if exists(s.path(name)) {
		return true, nil
	}
	_, err := os.Stat(s.marker(name))
	return false, err
}

// trust is a [provider] that takes what is not cached to be absent from the repository.
func (s snapshot) trust(name string) (bool, error) { return exists(s.path(name)), nil }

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
