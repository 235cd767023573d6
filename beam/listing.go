package scoriabeam

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local" // for paths without a scheme

	"github.com/scoria-gpu/scoria/matrix"
)

func init() {
	beam.RegisterDoFn(keyShard)
	beam.RegisterDoFn(unkeyShard)
}

// Shards are the files of one matrix, as they were when [ListShards] found them.
type Shards struct{ files []shardFile }

// shardFile is the element that stands for a shard, and what a worker knows its copy by.
type shardFile struct {
	Number int
	Path   string
	Stamp  stamp
	// Listing is new for each call of ListShards, since a file can change and keep its stamp.
	Listing string
	Format  matrix.Options
}

// stamp is what a file system tells of a file without reading it. Modified is in nanoseconds, or zero if it does not say.
type stamp struct{ Size, Modified int64 }

// ListShards finds the files that match a pattern, in any file system that is registered with Beam, and numbers them
// in the order of their names. Each has the same columns, in a format that package matrix reads with the given options.
//
// Workers keep a shard for as long as they are given the same Shards. If a file's size or time
// changes meanwhile, a transform fails and names it. List the files again to use their new contents.
func ListShards(ctx context.Context, pattern string, o matrix.Options) (*Shards, error) {
	shards := new(Shards)
	common := shardFile{Listing: rand.Text(), Format: o}
	err := onFileSystem(ctx, pattern, func(fs filesystem.Interface) error {
		paths, err := fs.List(ctx, pattern)
		if err != nil {
			return err
		}
		if len(paths) == 0 {
			return errors.New("no file matches")
		}
		slices.Sort(paths)
		for number, path := range paths {
			file := common
			file.Number, file.Path = number, path
			if file.Stamp, err = stampOf(ctx, fs, path); err != nil {
				return err
			}
			if file.Stamp.Size == 0 {
				return fmt.Errorf("%s is empty; remove it, or give a pattern that leaves it out", path)
			}
			shards.files = append(shards.files, file)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("scoriabeam: %s: %w", pattern, err)
	}
	return shards, nil
}

// Paths returns the path of each shard, by its number.
func (s *Shards) Paths() (paths []string) {
	if s != nil {
		for _, file := range s.files {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

func (s *Shards) check() error {
	if s == nil || len(s.files) == 0 {
		return errors.New("the shards must come from ListShards")
	}
	return nil
}

// spread shuffles, or the one worker that creates the elements would also process them all. The keys are
// not random as in beam.Reshuffle, so that a runner which places keys by their hash sends a shard to where it was.
func (s *Shards) spread(scope beam.Scope) beam.PCollection {
	keyed := beam.ParDo(scope, keyShard, beam.CreateList(scope, s.files))
	return beam.ParDo(scope, unkeyShard, beam.GroupByKey(scope, keyed))
}

func keyShard(file shardFile) (int64, shardFile) { return int64(file.Number), file }

func unkeyShard(_ int64, next func(*shardFile) bool) (file shardFile) {
	next(&file)
	return file
}

func onFileSystem(ctx context.Context, path string, use func(filesystem.Interface) error) error {
	fs, err := filesystem.New(ctx, path)
	if err != nil {
		return err
	}
	return errors.Join(use(fs), fs.Close())
}

func stampOf(ctx context.Context, fs filesystem.Interface, path string) (stamp, error) {
	size, err := fs.Size(ctx, path)
	clock, hasTimes := fs.(filesystem.LastModifiedGetter)
	if err != nil || !hasTimes {
		return stamp{Size: size}, err
	}
	modified, err := clock.LastModified(ctx, path)
	return stamp{size, modified.UnixNano()}, err
}

func (f shardFile) checkUnchanged(ctx context.Context, fs filesystem.Interface) error {
	now, err := stampOf(ctx, fs, f.Path)
	if err == nil && now != f.Stamp {
		return errors.New("the file has changed since ListShards found it")
	}
	return err
}
