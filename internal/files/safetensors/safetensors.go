// Package safetensors reads the directory of a safetensors file.
package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
)

const (
	// PrefixSize is the size of the header's length, with which a file starts.
	PrefixSize = 8
	// maxHeaderSize is the format's own limit.
	maxHeaderSize = 100_000_000
	// Real files have up to some ten thousand tensors, each described in under 200 bytes.
	maxTensors   = 1 << 18
	maxEntrySize = 1 << 12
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
	tensors, err := readEntries(io.NewSectionReader(file, PrefixSize, int64(length)), dataStart)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(tensors, func(a, b Tensor) int { return strings.Compare(a.Name, b.Name) })
	dataEnd := dataStart
	for i, t := range tensors {
		if i > 0 && t.Name == tensors[i-1].Name {
			return nil, fmt.Errorf("tensor %.60q is there twice", t.Name)
		}
		dataEnd = max(dataEnd, t.Offset+t.Size)
	}
	switch {
	case dataEnd <= size:
		return tensors, nil
	case len(tensors) == 1:
		return nil, cutShort("1 tensor", dataEnd, size)
	}
	return nil, cutShort(fmt.Sprintf("%d tensors", len(tensors)), dataEnd, size)
}

// readEntries decodes as it reads, so a false length allocates nothing.
func readEntries(header io.Reader, dataStart int64) (tensors []Tensor, err error) {
	decoder := json.NewDecoder(header)
	if token, err := decoder.Token(); token != json.Delim('{') {
		return nil, notAnObject(err)
	}
	for {
		token, err := decoder.Token()
		if token == json.Delim('}') {
			return tensors, nil
		}
		name, isName := token.(string)
		var entry json.RawMessage
		if isName {
			err = decoder.Decode(&entry)
		}
		switch {
		case !isName || err != nil:
			return nil, notAnObject(err)
		case name == "__metadata__":
			continue
		case len(tensors) == maxTensors:
			return nil, fmt.Errorf("has more than the limit of %d tensors", maxTensors)
		case len(entry) > maxEntrySize:
			return nil, fmt.Errorf("describes tensor %.60q in %d bytes, over the limit of %d", name, len(entry), maxEntrySize)
		}
		t, ok := parseEntry(name, entry, dataStart)
		if !ok {
			return nil, fmt.Errorf("the safetensors header is damaged at tensor %.60q", name)
		}
		tensors = append(tensors, t)
	}
}

func parseEntry(name string, text []byte, dataStart int64) (t Tensor, ok bool) {
	var entry struct {
		Type    string  `json:"dtype"`
		Shape   []int64 `json:"shape"`
		Offsets []int64 `json:"data_offsets"`
	}
	if json.Unmarshal(text, &entry) != nil || len(entry.Offsets) != 2 {
		return t, false
	}
	start, end := entry.Offsets[0], entry.Offsets[1]
	return Tensor{name, entry.Type, entry.Shape, dataStart + start, end - start}, start >= 0 && end >= start && end <= math.MaxInt64-dataStart
}

func notAnObject(err error) error {
	if _, isRead := errors.AsType[*fs.PathError](err); isRead {
		return err
	}
	return errors.New("the safetensors header is damaged: it is not a JSON object")
}

func cutShort(claim string, expected, actual int64) error {
	return fmt.Errorf("expected %d bytes for %s, but the file has %d; it is cut short, so copy or write it again", expected, claim, actual)
}
