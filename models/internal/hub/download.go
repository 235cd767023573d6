package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
)

const lockPollInterval = 50 * time.Millisecond

var errChecksum = errors.New("what arrived does not match its checksum; try again")

type progressFunc = func(file string, done, total int64)

// download puts a file into the snapshot, unless it is there.
func (s snapshot) download(ctx context.Context, c *client, name string, progress progressFunc) error {
	if exists(s.path(name)) {
		return nil
	}
	file, err := c.describe(ctx, s.commit, name)
	if err == nil {
		err = s.store(ctx, c, file, progress)
	}
	if err != nil {
		return fmt.Errorf("downloading %s: %w", name, err)
	}
	return nil
}

// store holds the lock that huggingface_hub takes for the same blob.
func (s snapshot) store(ctx context.Context, c *client, file remoteFile, progress progressFunc) (err error) {
	blob := filepath.Join(s.root, "blobs", file.hash)
	if err := errors.Join(os.MkdirAll(s.locks, 0o777), os.MkdirAll(filepath.Dir(blob), 0o777)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.locks, file.hash+".lock"), flock.SetPermissions(0o664))
	if _, err := lock.TryLockContext(ctx, lockPollInterval); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	if exists(s.path(file.name)) {
		return nil
	}
	if !exists(blob) {
		partial := blob + ".incomplete"
		if err := c.complete(ctx, partial, file, progress); errors.Is(err, errChecksum) {
			return errors.Join(err, os.Remove(partial))
		} else if err != nil {
			return err
		}
		if err := atomicfile.Rename(partial, blob); err != nil {
			return err
		}
	}
	return s.link(blob, file.name)
}

// complete adds what a partial download lacks, and checks the whole.
func (c *client) complete(ctx context.Context, partial string, file remoteFile, progress progressFunc) (err error) {
	out, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	offset, err := out.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	err = c.retry(ctx, func() (gotFurther bool, err error) {
		if offset >= file.size {
			return false, nil
		}
		done, err := c.receive(ctx, out, offset, file, progress)
		gotFurther, offset = done > offset, max(done, offset)
		return gotFurther, err
	})
	if err != nil {
		return err
	}
	if err := verify(ctx, out, file); err != nil {
		return err
	}
	return out.Sync()
}

// receive returns how far it got.
func (c *client) receive(ctx context.Context, out io.WriterAt, offset int64, file remoteFile, progress progressFunc) (done int64, err error) {
	response, err := c.send(ctx, http.MethodGet, file.address, offset)
	if err != nil {
		return 0, err
	}
	defer closeBody(response)
	if response.StatusCode != http.StatusPartialContent {
		offset = 0
	}
	done = offset
	report := writerFunc(func(p []byte) (int, error) {
		done += int64(len(p))
		progress(file.name, done, file.size)
		return len(p), nil
	})
	progress(file.name, done, file.size)
	if _, err := io.CopyN(io.MultiWriter(io.NewOffsetWriter(out, offset), report), response.Body, file.size-offset); err != nil {
		if errors.Is(err, io.EOF) { // a body of no stated length ended early
			err = passingError{error: io.ErrUnexpectedEOF}
		}
		return done, fmt.Errorf("stopped after %d of %d bytes, from where the next try continues: %w", done, file.size, err)
	}
	return done, nil
}

// verify reads the file back, which covers the part that an earlier run left.
func verify(ctx context.Context, content io.ReadSeeker, file remoteFile) error {
	sum := sha256.New()
	if len(file.hash) == 2*sha1.Size {
		sum = sha1.New()
		_, _ = fmt.Fprintf(sum, "blob %d\x00", file.size)
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	stopIfCancelled := writerFunc(func(p []byte) (int, error) { return len(p), ctx.Err() })
	if _, err := io.Copy(io.MultiWriter(sum, stopIfCancelled), content); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != file.hash {
		return errChecksum
	}
	return nil
}

type writerFunc func(p []byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
