package matrixfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/safetensors"
)

var safetensorsElements = map[string]element{
	"BOOL": elementBool,
	"I8":   elementInt8, "I16": elementInt16, "I32": elementInt32, "I64": elementInt64,
	"U8": elementUint8, "U16": elementUint16, "U32": elementUint32, "U64": elementUint64,
	"BF16": elementBfloat16, "F16": elementFloat16, "F32": elementFloat32, "F64": elementFloat64,
}

type tensor = safetensors.Tensor

func readSafetensors(in input, name string) (layout, []string, error) {
	tensors, err := safetensors.ReadHeader(in, in.size)
	if err != nil {
		return layout{}, nil, err
	}
	// Messages list the largest first.
	slices.SortStableFunc(tensors, func(a, b tensor) int { return cmp.Compare(b.Size, a.Size) })
	t, err := chooseTensor(tensors, name)
	if err != nil {
		return layout{}, nil, err
	}
	l := layout{source: in.source, offset: t.Offset}
	var ok bool
	if l.element, ok = safetensorsElements[t.Type]; !ok {
		return layout{}, nil, fmt.Errorf("tensor %s has the unsupported type %s; save it as F32, F16 or BF16", quote(t.Name), quote(t.Type))
	}
	if err := l.setShape(t.Shape); err != nil {
		return layout{}, nil, fmt.Errorf("tensor %s %w", quote(t.Name), err)
	}
	if l.valueBytes() != t.Size {
		return layout{}, nil, fmt.Errorf("tensor %s is damaged: expected %d bytes for %d x %d values of type %s, but it has %d",
			quote(t.Name), l.valueBytes(), l.rows, l.columns, t.Type, t.Size)
	}
	if name == "" && len(tensors) > 1 {
		return l, []string{fmt.Sprintf("Read %s, the only matrix among %d tensors.", quote(t.Name), len(tensors))}, nil
	}
	return l, nil, nil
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
	if i := slices.IndexFunc(tensors, func(t tensor) bool { return t.Name == name }); i >= 0 {
		return tensors[i], nil
	}
	// Checkpoints of one model often differ by a prefix such as "transformer.".
	candidates = preferTensors(candidates, func(t tensor) bool {
		return strings.Contains(t.Name, name) || strings.Contains(name, t.Name)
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
		items[i] = quote(t.Name)
		if len(t.Shape) == 2 {
			items[i] += fmt.Sprintf(" (%d x %d)", t.Shape[0], t.Shape[1])
		}
	}
	return list(items)
}
