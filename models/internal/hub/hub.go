// Package hub finds a model on disk, or downloads it from the Hugging Face hub
// into the cache that huggingface_hub uses.
//
// It follows that library's environment variables, which docs/model-files.md lists.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// Use says which of a folder's settings are needed.
type Use int

// The uses of a model.
const (
	Generation Use = iota
	Sentences      // embedding or reranking
)

// Options say what is downloaded. The functions may be nil, and are called on the caller's goroutine.
type Options struct {
	Use Use
	// Progress is told how much of a file has arrived.
	Progress func(file string, done, total int64)
	// Accept sees a folder's small files before its weights are downloaded, and may refuse it.
	Accept func(folder string) error
}

// Resolve returns the folder or GGUF file for a model: a path that exists, or a hub name such as owner/name or
// owner/name/file.gguf, which may end in @revision. A model is downloaded once; after that Resolve uses no network,
// so it does not notice updates. An interrupted download continues on the next call.
// Goroutines and processes may share the cache.
func Resolve(ctx context.Context, model string, o Options) (string, error) {
	_, err := os.Stat(model)
	if err == nil {
		return model, nil
	} else if !namesNoFile(err) {
		return "", err
	}
	name, ok := parseName(model)
	if !ok {
		return "", fmt.Errorf("%q is neither a path that exists nor a hub name such as owner/name or owner/name/file.gguf, with or without @revision at its end", model)
	}
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	folder, err := resolve(ctx, name, o)
	if err != nil {
		return "", fmt.Errorf("%s: %w", model, err)
	}
	return filepath.Join(folder, name.file), nil
}

// namesNoFile includes a name that Windows does not allow, for which it has an error of its own.
func namesNoFile(err error) bool {
	const invalidName = syscall.Errno(123)
	return errors.Is(err, fs.ErrNotExist) || runtime.GOOS == "windows" && errors.Is(err, invalidName)
}

var namePattern = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:/(.+\.gguf))?(?:@([\w./+-]+))?$`)

// hubName is repository/file@revision. A folder has no file.
type hubName struct{ repository, file, revision string }

func parseName(model string) (n hubName, ok bool) {
	match := namePattern.FindStringSubmatch(model)
	if match == nil {
		return n, false
	}
	n = hubName{match[1], match[2], cmp.Or(match[3], "main")}
	// The cache joins names with "--". folder/model.gguf is a mistyped path, which the hub need not hear of.
	ok = !strings.Contains(n.repository, "--") && (n.file == "" && path.Ext(n.repository) != ".gguf" || isPlainPath(n.file))
	return n, ok && isPlainPath(n.revision) && path.Ext(n.revision) != ".gguf"
}

// isPlainPath reports whether a file's name stays within a snapshot on every system.
func isPlainPath(name string) bool { return fs.ValidPath(name) && filepath.IsLocal(name) }

// resolve returns a snapshot that holds the GGUF file, or without one the files of a model folder.
func resolve(ctx context.Context, name hubName, o Options) (string, error) {
	env, err := readEnvironment()
	if err != nil {
		return "", err
	}
	c := newCache(env.cache, name)
	cached, isCached := c.current()
	gatherCached := func(trusts bool) error {
		if !isCached {
			return fs.ErrNotExist
		}
		return (&gatherer{snapshot: cached, provide: cached.lookUp(), trusts: trusts}).gather(name.file, Options{Use: o.Use})
	}
	if gatherCached(false) == nil {
		return cached.folder(), nil
	}
	// Other tools fetch only the files that they need, and do not always record which a model lacks.
	// Without the hub, or in a read-only cache, that copy must do if nothing that matters is in doubt.
	doubt := gatherCached(true)
	client := &client{environment: env, hubName: name, triesOnce: doubt == nil}
	commit, files, err := client.list(ctx)
	fresh := snapshot{c, commit}
	if err == nil {
		client.triesOnce = false
		err = fresh.fill(ctx, client, files, o)
	}
	switch {
	case err == nil:
		return fresh.folder(), nil
	case doubt == nil && ctx.Err() == nil:
		return cached.folder(), nil
	case files == nil && errors.Is(doubt, errUnknown) && (cached.has(checkpoint.WeightsFile) || cached.has(checkpoint.IndexFile)):
		return "", fmt.Errorf("%w; %w, which may change the result; go online once, or to use the files as they are, give the path %s", err, doubt, cached.folder())
	}
	return "", err
}

// fill downloads what the snapshot lacks, and makes it the one in use.
func (s snapshot) fill(ctx context.Context, c *client, files listing, o Options) error {
	if files.isOnlyONNX() {
		return fmt.Errorf("the repository has ONNX weights and no safetensors; %s", checkpoint.ONNXAdvice)
	}
	g := gatherer{snapshot: s, provide: func(name string) (bool, error) {
		if !files[name] {
			s.markAbsent(name)
			return false, nil
		}
		return true, s.download(ctx, c, name, o.Progress)
	}}
	if err := g.gather(c.file, o); errors.Is(err, errLacks) {
		return fmt.Errorf("%w%s", err, files.suggestGGUF(c.repository))
	} else if err != nil {
		return err
	}
	return s.makeCurrent()
}
