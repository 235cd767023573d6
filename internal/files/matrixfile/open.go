package matrixfile

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/spool"
)

// Open checks the matrix in path and prepares it for reading. It reads a text, Parquet or gzip
// file, or a pipe, in full, which ctx can cancel; ctx has no effect after Open returns.
func Open(ctx context.Context, path string, o Options) (*Matrix, error) {
	return OpenAll(ctx, []string{path}, o)
}

// OpenAll is Open for a matrix whose rows are those of several files, in their order.
func OpenAll(ctx context.Context, paths []string, o Options) (*Matrix, error) {
	if len(paths) == 0 {
		return nil, errors.New("no matrix file is named")
	}
	g := gatherer{options: o, noted: map[string][]string{}}
	err := g.addAll(ctx, paths)
	if err == nil {
		g.origin, err = g.findOrigin(ctx)
	}
	if err != nil {
		_ = g.Close()
		return nil, err
	}
	for i, note := range g.notes {
		g.notes[i] = nameOfAll(g.noted[note]) + ": " + note
	}
	return &g.Matrix, nil
}

// gatherer is a matrix whose files are being opened.
type gatherer struct {
	Matrix
	options Options
	noted   map[string][]string // the files that each note is about
	copied  int64               // bytes in temporary copies
	marked  *shard              // the first with a decimal mark
}

func (g *gatherer) note(path, note string) {
	if note == "" {
		return
	}
	if g.noted[note] == nil {
		g.notes = append(g.notes, note)
	}
	g.noted[note] = append(g.noted[note], path)
}

func (g *gatherer) addAll(ctx context.Context, paths []string) error {
	var errEmpty error
	for _, path := range paths {
		s, err := g.open(ctx, path)
		if errors.Is(err, errNoValues) { // a job with many workers may leave such shards
			g.note(s.path, "Skipped the file, which has no rows.")
			errEmpty = withPath(s.path, err)
		} else if err != nil {
			return withPath(s.path, err)
		} else if err := g.add(s); err != nil {
			return err
		}
	}
	if len(g.shards) == 0 {
		return errEmpty
	}
	if len(g.shards) > 1 {
		g.note(g.shards[0].path, fmt.Sprintf("Read %d files as one matrix, from this one to %s.", len(g.shards), g.shards[len(g.shards)-1].path))
	}
	return nil
}

func (g *gatherer) open(ctx context.Context, path string) (s shard, err error) {
	var in input
	if path == "-" && g.options.Stdin != nil {
		s.path = "standard input"
		in, err = copyInput(ctx, g.options.Stdin, g.options.Progress)
	} else {
		s.path = path
		in, err = openInput(ctx, path, g.options.Progress)
	}
	if err != nil {
		return s, err
	}
	var notes []string
	s.layout, notes, err = readLayout(ctx, in, Extension(path), g.options)
	for _, note := range notes {
		g.note(s.path, note)
	}
	return s, err
}

func (g *gatherer) add(s shard) error {
	s.first = g.rows
	g.shards, g.rows = append(g.shards, s), g.rows+s.rows
	if copied, ok := s.source.(*spool.Spool); ok {
		if g.copied += copied.Size(); g.copied > spool.MemoryLimit {
			if err := copied.MoveToFile(); err != nil {
				return withPath(s.path, err)
			}
		}
	}
	if s.mark != DecimalAuto && g.marked == nil {
		g.marked = &s
	} else if s.mark != DecimalAuto && s.mark != g.marked.mark {
		return fmt.Errorf("%s: it reads as if with a decimal %v, but %s with a decimal %v; use --decimal to say which", s.path, s.mark, g.marked.path, g.marked.mark)
	}
	return s.checkColumns(&g.shards[0])
}

// Extension returns the extension that says what a file holds, in lower case: .csv for a.CSV.gz.
func Extension(path string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
}
