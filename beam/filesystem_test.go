package scoriabeam

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing/iotest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
)

const watchedScheme = "watched://"

// watched is a store like a cloud's, which cannot seek, over local files. It counts, and fails when told to.
var watched struct {
	shardsOpened, shardBytes, otherBytes atomic.Int64
	readsToFault, stampsToFault          countdown
	writesToFault, stampsToLostDevice    countdown
}

func init() {
	filesystem.Register("watched", func(ctx context.Context) filesystem.Interface { return watchedFS{local.New(ctx)} })
}

type watchedFS struct{ filesystem.Interface }

func localPath(path string) string { return strings.TrimPrefix(path, watchedScheme) }

func (w watchedFS) List(ctx context.Context, pattern string) ([]string, error) {
	paths, err := w.Interface.List(ctx, localPath(pattern))
	for i := range paths {
		paths[i] = watchedScheme + paths[i]
	}
	return paths, err
}

func (w watchedFS) Size(ctx context.Context, path string) (int64, error) {
	return w.Interface.Size(ctx, localPath(path))
}

func (w watchedFS) LastModified(ctx context.Context, path string) (time.Time, error) {
	if watched.stampsToFault.fires() {
		return time.Time{}, errInjected
	}
	if watched.stampsToLostDevice.fires() {
		for device := process.held.device; device.Err() == nil; {
			_ = device.Close() // which reports the open buffers, or refuses while another bundle views one
		}
	}
	return w.Interface.(filesystem.LastModifiedGetter).LastModified(ctx, localPath(path))
}

func (watchedFS) Remove(_ context.Context, path string) error { return os.Remove(localPath(path)) }

func (watchedFS) OpenRead(_ context.Context, path string) (io.ReadCloser, error) {
	file, err := os.ReadFile(localPath(path))
	if strings.HasPrefix(filepath.Base(path), "part-") {
		watched.shardsOpened.Add(1)
		watched.shardBytes.Add(int64(len(file)))
	} else {
		watched.otherBytes.Add(int64(len(file)))
	}
	if watched.readsToFault.fires() {
		return io.NopCloser(io.MultiReader(bytes.NewReader(file[:len(file)/2]), iotest.ErrReader(errInjected))), err
	}
	return io.NopCloser(bytes.NewReader(file)), err
}

func (w watchedFS) OpenWrite(ctx context.Context, path string) (io.WriteCloser, error) {
	file, err := w.Interface.OpenWrite(ctx, localPath(path))
	return watchedWriter{file}, err
}

type watchedWriter struct{ io.WriteCloser }

func (w watchedWriter) Write(p []byte) (int, error) {
	if watched.writesToFault.fires() {
		n, _ := w.WriteCloser.Write(p[:len(p)/2])
		return n, errInjected
	}
	watched.otherBytes.Add(int64(len(p)))
	return w.WriteCloser.Write(p)
}
