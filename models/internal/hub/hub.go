// Package hub finds a model on disk, or downloads it from the Hugging Face hub
// into the cache that huggingface_hub uses.
//
// It follows that library's variables: HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN (or the token that
// hf auth login saved), HF_HUB_OFFLINE and HF_HUB_DOWNLOAD_TIMEOUT.
package hub

import (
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
)

// Progress tells how much of one file has arrived.
type Progress struct {
	File        string
	Done, Total int64
}

// Resolve returns the folder or GGUF file for a model: a path that exists, or a hub name such as owner/name or
// owner/name/file.gguf. A model is downloaded once; after that Resolve uses no network, so it does not notice updates.
// An interrupted download continues on the next call. Goroutines and processes may share the cache.
//
// progress may be nil. It is called on the caller's goroutine, and only for files that are downloaded.
func Resolve(ctx context.Context, model string, progress func(Progress)) (string, error) {
	_, err := os.Stat(model)
	if err == nil {
		return model, nil
	} else if !namesNoFile(err) {
		return "", err
	}
	repository, file, ok := parseName(model)
	if !ok {
		return "", fmt.Errorf("%q is neither a path that exists nor a hub name such as owner/name or owner/name/file.gguf", model)
	}
	if progress == nil {
		progress = func(Progress) {}
	}
	folder, err := resolve(ctx, repository, file, progress)
	if err != nil {
		return "", fmt.Errorf("%s: %w", model, err)
	}
	return filepath.Join(folder, file), nil
}

// namesNoFile includes a name that Windows does not allow, for which it has an error of its own.
func namesNoFile(err error) bool {
	const invalidName = syscall.Errno(123)
	return errors.Is(err, fs.ErrNotExist) || runtime.GOOS == "windows" && errors.Is(err, invalidName)
}

var namePattern = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:/(.+\.gguf))?$`)

func parseName(model string) (repository, file string, ok bool) {
	match := namePattern.FindStringSubmatch(model)
	if match == nil {
		return "", "", false
	}
	repository, file = match[1], match[2]
	// The cache joins names with "--". folder/model.gguf is a mistyped path, which the hub need not hear of.
	ok = !strings.Contains(repository, "--") && (file == "" && path.Ext(repository) != ".gguf" || isPlainPath(file))
	return repository, file, ok
}

// isPlainPath reports whether a file's name stays within a snapshot on every system.
func isPlainPath(name string) bool { return fs.ValidPath(name) && filepath.IsLocal(name) }

// resolve returns a snapshot that holds the GGUF file, or without one the files of a model folder.
func resolve(ctx context.Context, repository, file string, progress func(Progress)) (string, error) {
	env, err := readEnvironment()
	if err != nil {
		return "", err
	}
	c := newCache(env.cache, repository)
	cached, isCached := c.current()
	if isCached && gather(cached, file, cached.lookUp) == nil {
		return cached.folder(), nil
	}
	client := &client{env, repository}
	commit, files, err := client.list(ctx)
	if err != nil {
		// huggingface_hub does not always record which files a model lacks. Without the hub, what is there must do.
		if isCached && ctx.Err() == nil && gather(cached, file, cached.trust) == nil {
			return cached.folder(), nil
		}
		return "", err
	}
	fresh := snapshot{c, commit}
	err = gather(fresh, file, func(name string) (bool, error) {
		if !files[name] {
			fresh.markAbsent(name)
			return false, nil
		}
		return true, fresh.download(ctx, client, name, progress)
	})
	if errors.Is(err, errLacks) {
		return "", fmt.Errorf("%w%s", err, suggestGGUF(repository, files))
	} else if err != nil {
		return "", err
	}
	return fresh.folder(), fresh.makeCurrent()
}
