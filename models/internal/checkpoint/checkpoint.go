// Package checkpoint opens the weights of a model: a Hugging Face folder with
// config.json and safetensors files, or a GGUF file. It reads the directory of
// tensors and leaves their bytes on disk.
//
// A file's claims are checked against its size, and against limits far above
// any real model, before memory is allocated for them.
package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

// Checkpoint is an open model. It is safe for concurrent use.
type Checkpoint struct {
	// Path is what was given to Open.
	Path string
	// Config is the config.json of a folder, and nil for a GGUF file.
	Config json.RawMessage
	// Metadata is that of a GGUF file, and nil for a folder.
	Metadata Metadata

	entries map[string]entry
	files   []*os.File
}

// Tensor describes one tensor.
type Tensor struct {
	Name string
	Type Type
	// Shape is row-major: the last axis is contiguous, and holds whole blocks.
	// GGUF's own tools print the axes in the opposite order.
	Shape []int
	// Data reads the little-endian bytes until the checkpoint is closed.
	Data *io.SectionReader
}

// Open opens a Hugging Face folder or a GGUF file.
func Open(path string) (*Checkpoint, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{Path: path, entries: map[string]entry{}}
	if info.IsDir() {
		err = c.addFolder()
	} else {
		err = c.addFile(path, func(file io.ReaderAt, size int64) (entries []entry, err error) {
			c.Metadata, entries, err = readGGUF(file, size)
			return entries, err
		})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close closes the files.
func (c *Checkpoint) Close() error {
	var err error
	for _, file := range c.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

// Names returns the sorted names of all tensors, of supported types or not.
func (c *Checkpoint) Names() []string { return slices.Sorted(maps.Keys(c.entries)) }

// Has reports whether there is a tensor of that name.
func (c *Checkpoint) Has(name string) bool {
	_, ok := c.entries[name]
	return ok
}

// Tensor returns the named tensor, with a reader of its own. If a shape is given, the tensor must have it.
func (c *Checkpoint) Tensor(name string, shape ...int) (Tensor, error) {
	e, ok := c.entries[name]
	if !ok {
		return Tensor{}, fmt.Errorf("%s: has no tensor %q", c.Path, name)
	}
	t := Tensor{Name: name, Type: e.kind, Data: io.NewSectionReader(e.file, e.offset, e.size)}
	for _, length := range e.shape {
		t.Shape = append(t.Shape, int(length))
	}
	switch {
	case !e.kind.isSupported():
		return Tensor{}, fmt.Errorf("%s: tensor %q has the unsupported type %.20q; the supported types are %s",
			c.Path, name, e.kind, slices.Sorted(maps.Keys(blocks)))
	case len(shape) > 0 && !slices.Equal(shape, t.Shape):
		return Tensor{}, fmt.Errorf("%s: tensor %q has the shape %v, but the model's settings call for %v", c.Path, name, t.Shape, shape)
	}
	return t, nil
}

// addFile adds the tensors that readDirectory finds in a file.
func (c *Checkpoint) addFile(path string, readDirectory func(file io.ReaderAt, size int64) ([]entry, error)) error {
	file, size, err := openRegular(path)
	if err != nil {
		return err
	}
	c.files = append(c.files, file)
	entries, err := readDirectory(file, size)
	if err == nil {
		err = c.addEntries(file, entries)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (c *Checkpoint) addEntries(file io.ReaderAt, entries []entry) error {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.offset, b.offset) })
	var previous entry
	for _, e := range entries {
		if c.Has(e.name) {
			return fmt.Errorf("tensor %.80q is there twice", e.name)
		}
		if e.size > 0 {
			if e.offset < previous.offset+previous.size {
				return fmt.Errorf("tensors %.80q and %.80q overlap", previous.name, e.name)
			}
			previous = e
		}
		e.file = file
		c.entries[e.name] = e
	}
	return nil
}
