package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/scoria-gpu/scoria/internal/files/safetensors"
)

// The files of a Hugging Face folder. It has either the weights or an index of their shards.
const (
	ConfigFile  = "config.json"
	WeightsFile = "model.safetensors"
	IndexFile   = "model.safetensors.index.json"
)

func (c *Checkpoint) addFolder() error {
	err := ReadJSON(filepath.Join(c.Path, ConfigFile), &c.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: has no %s; give a Hugging Face model folder or a GGUF file", c.Path, ConfigFile)
	} else if err != nil {
		return err
	}
	err = c.addFile(filepath.Join(c.Path, WeightsFile), readSafetensors)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	index, err := ReadIndex(filepath.Join(c.Path, IndexFile))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(c.Path, "pytorch_model.bin")); err == nil {
			return fmt.Errorf("%s: pytorch_model.bin is not supported; convert it to %s", c.Path, WeightsFile)
		}
		return fmt.Errorf("%s: has neither %s nor %s", c.Path, WeightsFile, IndexFile)
	} else if err != nil {
		return err
	}
	return c.addShards(index)
}

func (c *Checkpoint) addShards(index Index) error {
	for _, shard := range index.Shards() {
		if err := c.addFile(filepath.Join(c.Path, shard), readSafetensors); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(index)) {
		if !c.Has(name) {
			return fmt.Errorf("%s: has no tensor %.80q, although %s says so", filepath.Join(c.Path, index[name]), name, IndexFile)
		}
	}
	return nil
}

// Index maps each tensor to the file that holds it.
type Index map[string]string

// ReadIndex reads an [IndexFile]. The files that it names lie within its folder.
func ReadIndex(path string) (Index, error) {
	var content struct {
		Index Index `json:"weight_map"`
	}
	if err := ReadJSON(path, &content); err != nil {
		return nil, err
	}
	if len(content.Index) == 0 {
		return nil, fmt.Errorf("%s: its weight_map lists no tensors", path)
	}
	for _, shard := range content.Index.Shards() {
		if !filepath.IsLocal(shard) {
			return nil, fmt.Errorf("%s: the shard %.80q is outside the model's folder", path, shard)
		}
	}
	return content.Index, nil
}

// Shards returns the sorted names of the files.
func (index Index) Shards() []string { return slices.Compact(slices.Sorted(maps.Values(index))) }

func readSafetensors(file io.ReaderAt, size int64) ([]entry, error) {
	tensors, err := safetensors.ReadHeader(file, size)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(tensors))
	for i, t := range tensors {
		e := entry{name: t.Name, kind: Type(t.Type), shape: t.Shape, offset: t.Offset, size: t.Size}
		expected, err := e.sizeFromShape()
		if err != nil {
			return nil, err
		}
		if e.kind.isSupported() && expected != e.size {
			return nil, fmt.Errorf("tensor %.80q is damaged: expected %d bytes for %v values of type %s, but it has %d",
				e.name, expected, e.shape, e.kind, e.size)
		}
		entries[i] = e
	}
	return entries, nil
}
