// Package safetensors reads the directory of a safetensors file.
package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"slices"
)

const (
	// PrefixSize is the size of the header's length, with which a file starts.
	PrefixSize = 8
	// maxHeaderSize is the format's own limit.
	maxHeaderSize = 100_000_000
)

// Tensor is what the header says of one tensor. Its bytes lie within the file;
// whether they fit the type and the shape is for the caller to check.
type Tensor struct {
	Name   string
	Type   string
	Shape  []int64
	Offset int64 // from the start of the file
	Size   int64
}

// ReadHeader returns the tensors in a file of the given size, sorted by name.
func ReadHeader(file io.ReaderAt, size int64) ([]Tensor, error) {
	if size < PrefixSize {
		return nil, cutShort("the length of a safetensors header", PrefixSize, size)
	}
	var length uint64
	if err := binary.Read(io.NewSectionReader(file, 0, PrefixSize), binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length > maxHeaderSize {
		return nil, fmt.Errorf("claims a header of %d bytes, over the limit of %d; is this a safetensors file?", length, maxHeaderSize)
	}
	dataStart := PrefixSize + int64(length)
	if dataStart > size {
		return nil, cutShort("the safetensors header alone", dataStart, size)
	}
	// The decoder reads as it goes, so a false length allocates nothing.
	var entries map[string]json.RawMessage
	if err := json.NewDecoder(io.NewSectionReader(file, PrefixSize, int64(length))).Decode(&entries); err != nil {
		if _, isRead := errors.AsType[*fs.PathError](err); isRead {
			return nil, err
		}
		return nil, errors.New("the safetensors header is damaged: it is not a JSON object")
	}
	delete(entries, "__metadata__")

	var tensors []Tensor
	dataEnd := dataStart
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		var entry struct {
			Type    string   `json:"dtype"`
			Shape   []int64  `json:"shape"`
			Offsets [2]int64 `json:"data_offsets"`
		}
		err := json.Unmarshal(entries[name], &entry)
		start, end := entry.Offsets[0], entry.Offsets[1]
		if err != nil || start < 0 || end < start || end > math.MaxInt64-dataStart {
			return nil, fmt.Errorf("the safetensors header is damaged at tensor %.60q", name)
		}
		tensors = append(tensors, Tensor{name, entry.Type, entry.Shape, dataStart + start, end - start})
		dataEnd = max(dataEnd, dataStart+end)
	}
	switch {
	case dataEnd <= size:
		return tensors, nil
	case len(tensors) == 1:
		return nil, cutShort("1 tensor", dataEnd, size)
	}
	return nil, cutShort(fmt.Sprintf("%d tensors", len(tensors)), dataEnd, size)
}

func cutShort(claim string, expected, actual int64) error {
	return fmt.Errorf("expected %d bytes for %s, but the file has %d; it is cut short, so copy or write it again", expected, claim, actual)
}
