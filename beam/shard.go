package scoriabeam

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/matrix"
)

var (
	shardsRead   = beam.NewCounter("scoria", "shards_read")
	shardsReused = beam.NewCounter("scoria", "shards_reused")
)

// shard is a worker's copy of a file.
type shard struct {
	file   shardFile
	device *scoria.Device
	matrix *matrix.Matrix
	folder string
	// data is relative to origin, which differs from shard to shard.
	data   cluster.Data
	origin []float64

	// prepared holds the rows on the device, for the job that had the settings preparedFor.
	prepared    io.Closer
	preparedFor any
}

// withShard runs work on the worker's copy of a file, which it reads unless it has kept one.
func (w Worker) withShard(ctx context.Context, file shardFile, work func(*shard) error) error {
	return w.do(ctx, func(h *holdings) error {
		s, err := h.shard(ctx, file)
		if err == nil {
			err = errors.Join(work(s), h.shards.put(s))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		return nil
	})
}

func (h *holdings) shard(ctx context.Context, file shardFile) (*shard, error) {
	s := h.shards.take(file)
	err := onFileSystem(ctx, file.Path, func(fs filesystem.Interface) error {
		if s != nil {
			shardsReused.Inc(ctx, 1)
			return file.checkUnchanged(ctx, fs)
		}
		shardsRead.Inc(ctx, 1)
		s = &shard{file: file, device: h.device}
		return s.read(ctx, fs)
	})
	if err != nil && s != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, err
}

// read makes a local copy, because Beam's file systems cannot seek, and so that no later write reaches the rows.
func (s *shard) read(ctx context.Context, fs filesystem.Interface) (err error) {
	if s.folder, err = os.MkdirTemp("", "scoria-shard-"); err != nil {
		return err
	}
	// A worker is killed rather than told to end. Where an open file cannot be removed, close does it.
	defer func() { _ = os.RemoveAll(s.folder) }()
	local := filepath.Join(s.folder, filepath.Base(s.file.Path))
	if err := download(ctx, fs, s.file.Path, local); err != nil {
		return err
	}
	if err := s.file.checkUnchanged(ctx, fs); err != nil {
		return err
	}
	if s.matrix, err = matrix.Open(ctx, s.file.Format, local); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), local+": ")) // the caller names the real file
	}
	for _, note := range s.matrix.Notes() {
		log.Info(ctx, strings.Replace(note, local, s.file.Path, 1))
	}
	s.origin = s.matrix.Origin()
	s.data = s.matrix.RelativeTo(s.origin)
	return nil
}

func download(ctx context.Context, fs filesystem.Interface, remote, local string) error {
	from, err := fs.OpenRead(ctx, remote)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := os.Create(local)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// bytes is the larger of the file and of its rows on the device.
func (s *shard) bytes() int64 {
	return max(s.file.Stamp.Size, 4*s.data.Rows*int64(s.data.Columns))
}

// prepare returns what build made for the same settings, or else replaces it.
func prepare[T io.Closer](s *shard, settings any, build func() (T, error)) (made T, err error) {
	if kept, ok := s.prepared.(T); ok && s.preparedFor == settings {
		return kept, nil
	}
	if err := s.unprepare(); err != nil {
		return made, err
	}
	if made, err = build(); err == nil {
		s.prepared, s.preparedFor = made, settings
	}
	return made, err
}

func (s *shard) unprepare() (err error) {
	if s.prepared != nil {
		err, s.prepared = s.prepared.Close(), nil
	}
	return err
}

func (s *shard) close() error {
	err := s.unprepare()
	if s.matrix != nil {
		err = errors.Join(err, s.matrix.Close())
	}
	return errors.Join(err, os.RemoveAll(s.folder))
}

// appendRelative appends rows less an origin. The difference is taken in float64, so that it keeps its digits.
func appendRelative[To, From float32 | float64](to []To, rows []From, origin []float64) []To {
	for i, v := range rows {
		to = append(to, To(float64(v)-origin[i%len(origin)]))
	}
	return to
}
