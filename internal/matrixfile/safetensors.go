package matrixfile

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	safetensorsPrefixSize = 8
	// maxSafetensorsHeaderSize is the format's own limit.
	maxSafetensorsHeaderSize = 100_000_000
)

var safetensorsElements = map[string]element{
	"BOOL": elementBool,
	"I8":   elementInt8, "I16": elementInt16, "I32": elementInt32, "I64": elementInt64,
	"U8": elementUint8, "U16": elementUint16, "U32": elementUint32, "U64": elementUint64,
	"BF16": elementBfloat16, "F16": elementFloat16, "F32": elementFloat32, "F64": elementFloat64,
}

type tensor struct {
	name    string
	Type    string   `json:"dtype"`
	Shape   []int64  `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

func (t tensor) size() int64 { return t.Offsets[1] - t.Offsets[0] }

func readSafetensors(in input, name string) (layout, []string, error) {
	tensors, dataStart, err := readSafetensorsHeader(in)
	if err != nil {
		return layout{}, nil, err
	}
	t, err := chooseTensor(tensors, name)
	if err != nil {
		return layout{}, nil, err
	}
	l := layout{source: in.source, offset: dataStart + t.Offsets[0]}
	var ok bool
	if l.element, ok = safetensorsElements[t.Type]; !ok {
		return layout{}, nil, fmt.Errorf("tensor %s has the unsupported type %s; save it as F32, F16 or BF16", quote(t.name), quote(t.Type))
	}
	if err := l.setShape(t.Shape); err != nil {
		return layout{}, nil, fmt.Errorf("tensor %s %w", quote(t.name), err)
	}
	if l.valueBytes() != t.size() {
		return layout{}, nil, fmt.Errorf("tensor %s is damaged: expected %d bytes for %d x %d values of type %s, but it has %d",
			quote(t.name), l.valueBytes(), l.rows, l.columns, t.Type, t.size())
	}
	if name == "" && len(tensors) > 1 {
		return l, []string{fmt.Sprintf("Read %s, the only matrix among %d tensors.", quote(t.name), len(tensors))}, nil
	}
	return l, nil, nil
}

// readSafetensorsHeader returns the tensors, largest first, and the position
// that their offsets count from.
func readSafetensorsHeader(in input) ([]tensor, int64, error) {
	if in.size < safetensorsPrefixSize {
		return nil, 0, sizeError("the length of a safetensors header", safetensorsPrefixSize, in.size)
	}
	length := binary.LittleEndian.Uint64(in.head)
	if length > maxSafetensorsHeaderSize {
		return nil, 0, fmt.Errorf("claims a header of %d bytes, over the limit of %d; is this a safetensors file?", length, maxSafetensorsHeaderSize)
	}
	dataStart := safetensorsPrefixSize + int64(length)
	if dataStart > in.size {
		return nil, 0, sizeError("the safetensors header alone", dataStart, in.size)
	}
	header := make([]byte, length)
	if err := readFull(in, header, safetensorsPrefixSize); err != nil {
		return nil, 0, err
	}
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(header, &entries); err != nil {
		return nil, 0, fmt.Errorf("the safetensors header is damaged: %s is not a JSON object", quote(header))
	}
	delete(entries, "__metadata__")
	var tensors []tensor
	var dataSize int64
	for name, entry := range entries {
		t := tensor{name: name}
		if err := json.Unmarshal(entry, &t); err != nil || t.Offsets[0] < 0 || t.Offsets[1] < t.Offsets[0] || t.Offsets[1] > 8*maxValues {
			return nil, 0, fmt.Errorf("the safetensors header is damaged at tensor %s", quote(name))
		}
		tensors = append(tensors, t)
		dataSize = max(dataSize, t.Offsets[1])
	}
	if dataStart+dataSize > in.size {
		return nil, 0, sizeError(count(len(tensors), "tensor"), dataStart+dataSize, in.size)
	}
	slices.SortFunc(tensors, func(a, b tensor) int {
		return cmp.Or(cmp.Compare(b.size(), a.size()), strings.Compare(a.name, b.name))
	})
	return tensors, dataStart, nil
}

func chooseTensor(tensors []tensor, name string) (tensor, error) {
	if len(tensors) == 0 {
		return tensor{}, errors.New("holds no tensors")
	}
	candidates := preferTensors(tensors, func(t tensor) bool { return len(t.Shape) == 2 })
	if name == "" {
		if len(candidates) == 1 {
			return candidates[0], nil
		}
		return tensor{}, fmt.Errorf("holds %d tensors; choose one with --tensor: %s", len(tensors), listTensors(candidates))
	}
	if i := slices.IndexFunc(tensors, func(t tensor) bool { return t.name == name }); i >= 0 {
		return tensors[i], nil
	}
	// Checkpoints of one model often differ by a prefix such as "transformer.".
	candidates = preferTensors(candidates, func(t tensor) bool {
		return strings.Contains(t.name, name) || strings.Contains(name, t.name)
	})
	return tensor{}, fmt.Errorf("has no tensor %s; choose one with --tensor: %s", quote(name), listTensors(candidates))
}

// preferTensors returns the tensors that match, or all of them if none does.
func preferTensors(tensors []tensor, match func(tensor) bool) []tensor {
	matches := slices.DeleteFunc(slices.Clone(tensors), func(t tensor) bool { return !match(t) })
	if len(matches) == 0 {
		return tensors
	}
	return matches
}

func listTensors(tensors []tensor) string {
	items := make([]string, len(tensors))
	for i, t := range tensors {
		items[i] = quote(t.name)
		if len(t.Shape) == 2 {
			items[i] += fmt.Sprintf(" (%d x %d)", t.Shape[0], t.Shape[1])
		}
	}
	return list(items)
}
