package matrixfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/scoria-gpu/scoria/internal/files/spool"
	"github.com/scoria-gpu/scoria/internal/files/stream"
)

// headSize is how much of a file decides its format.
const headSize = 512

// input is the bytes of a file whose format is not yet known, and which can be read in any order.
type input struct {
	source
	size int64
	head []byte
}

// newInput closes src if it fails.
func newInput(src source, size int64) (input, error) {
	in := input{source: src, size: size, head: make([]byte, min(size, headSize))}
	err := readFull(src, in.head, 0)
	if size == 0 {
		err = errors.New("the file is empty")
	}
	if err != nil {
		_ = src.Close()
	}
	return in, err
}

// openInput copies a pipe and unpacks gzip, because a matrix is read many times.
func openInput(ctx context.Context, path string, progress func(done, total int64)) (input, error) {
	file, err := os.Open(path)
	if err != nil {
		return input{}, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		in, err := newInput(file, info.Size())
		if err != nil || !stream.IsGzip(in.head) {
			return in, err
		}
		defer func() { _ = file.Close() }()
		return copyInput(ctx, in.reader(ctx, progress), nil)
	}
	defer func() { _ = file.Close() }()
	switch {
	case err != nil:
		return input{}, err
	case info.IsDir():
		return input{}, errors.New("is a directory, not a matrix file; name its files, with a pattern such as *.parquet")
	case info.Mode()&fs.ModeNamedPipe == 0:
		return input{}, errors.New("is a device, not a file or a pipe")
	}
	return copyInput(ctx, file, progress)
}

func copyInput(ctx context.Context, from io.Reader, progress func(done, total int64)) (input, error) {
	copied, err := spool.Make(ctx, func(to io.Writer) error {
		_, err := io.Copy(to, stream.Unpacked(&watchedReader{ctx: ctx, from: from, progress: progress}))
		return err
	})
	if err != nil {
		return input{}, err
	}
	return newInput(copied, copied.Size())
}

// reader starts a pass over the input.
func (in input) reader(ctx context.Context, progress func(done, total int64)) io.Reader {
	return &watchedReader{ctx: ctx, from: io.NewSectionReader(in, 0, in.size), size: in.size, progress: progress}
}

// watchedReader makes a pass over a file cancellable and observable.
type watchedReader struct {
	ctx        context.Context
	from       io.Reader
	progress   func(done, total int64)
	done, size int64 // the size of a pipe is 0
}

func (w *watchedReader) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.from.Read(p)
	if w.done += int64(n); n > 0 && w.progress != nil {
		w.progress(w.done, w.size)
	}
	if errors.Is(err, io.EOF) && w.done < w.size {
		err = errShrank
	}
	return n, err
}
