package checkpoint

import (
	"encoding/json"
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

// AdapterFile makes transformers add other weights to the model's.
const AdapterFile = "adapter_config.json"

// ONNXAdvice ends the message for a model that Scoria runs only in that format.
const ONNXAdvice = "Scoria's GoMLX backend runs ONNX models: see docs/gomlx.md"

// ReadOptionalJSON is [ReadJSON] for a file that need not exist.
func ReadOptionalJSON(path string, value any) error {
	if err := ReadJSON(path, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// OneOrMore is written in JSON as a list, or as its one element.
type OneOrMore[T any] []T

// UnmarshalJSON implements [json.Unmarshaler].
func (l *OneOrMore[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// OpenSettings opens a folder whose weights may be yet to come. The checkpoint has no tensors, and needs no closing.
func OpenSettings(folder string) (*Checkpoint, error) {
	c := &Checkpoint{Path: folder}
	return c, c.readConfig()
}

func (c *Checkpoint) readConfig() error {
	if c.holds(AdapterFile) {
		return fmt.Errorf("%s: %s is not supported; merge the adapter into the weights", c.Path, AdapterFile)
	}
	path := filepath.Join(c.Path, ConfigFile)
	if err := ReadJSON(path, &c.Config); errors.Is(err, fs.ErrNotExist) {
		return c.lacks("no " + ConfigFile + "; give a Hugging Face model folder or a GGUF file")
	} else if err != nil {
		return err
	}
	var storage struct {
		Quantization any `json:"quantization_config"`
		Weights      any `json:"transformers_weights"`
	}
	switch err := DecodeJSON(c.Config, &storage); {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case storage.Quantization != nil:
		return fmt.Errorf("%s: quantization_config is not supported; use the model's F32, F16 or BF16 weights", path)
	case storage.Weights != nil && storage.Weights != WeightsFile && storage.Weights != IndexFile:
		return fmt.Errorf("%s: transformers_weights is not supported; the weights must be in %s or its shards", path, WeightsFile)
	}
	return nil
}

// holds reports whether a file of the folder matches a pattern.
func (c *Checkpoint) holds(pattern string) bool {
	names, _ := fs.Glob(os.DirFS(c.Path), pattern) // fails only for a bad pattern
	return len(names) > 0
}

// lacks says what the folder has instead of a file, if that is known.
func (c *Checkpoint) lacks(what string) error {
	if c.holds("*.safetensors") || !c.holds("*.onnx") && !c.holds("onnx/*.onnx") {
		return fmt.Errorf("%s: has %s", c.Path, what)
	}
	return fmt.Errorf("%s: has its weights only as ONNX; %s", c.Path, ONNXAdvice)
}

func (c *Checkpoint) addFolder() error {
	if err := c.readConfig(); err != nil {
		return err
	}
	err := c.addFile(filepath.Join(c.Path, WeightsFile), readSafetensors)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	index, err := ReadIndex(filepath.Join(c.Path, IndexFile))
	if errors.Is(err, fs.ErrNotExist) {
		if c.holds("pytorch_model.bin") {
			return fmt.Errorf("%s: pytorch_model.bin is not supported; convert it to %s", c.Path, WeightsFile)
		}
		return c.lacks("neither " + WeightsFile + " nor " + IndexFile)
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
