package models

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/ops"
)

var dtypes = map[checkpoint.Type]ops.DType{
	checkpoint.F32: ops.F32, checkpoint.F16: ops.F16, checkpoint.BF16: ops.BF16,
	checkpoint.Q8_0: ops.Q8_0, checkpoint.Q4_0: ops.Q4_0, checkpoint.Q4_1: ops.Q4_1, checkpoint.Q5_0: ops.Q5_0, checkpoint.Q5_1: ops.Q5_1,
	checkpoint.Q4_K: ops.Q4_K, checkpoint.Q5_K: ops.Q5_K, checkpoint.Q6_K: ops.Q6_K,
}

// loader makes weights that are read from a model's files whenever they come to the device, and owns both.
// It keeps its first error, and returns zero tensors from then on.
type loader struct {
	files   *checkpoint.Checkpoint
	parts   []*checkpoint.Checkpoint // in folders within the model's
	memory  *memory.Manager          // of the device that gets the next weights
	weights []*ops.Weights
	bytes   int64 // of the weights, in the files
	err     error
}

// tensor loads a tensor that must have the given shape.
func (l *loader) tensor(name string, shape ...int) ops.Tensor {
	return l.joined(l.find(name, shape...))
}

// find describes a tensor that must have the given shape, and loads nothing.
func (l *loader) find(name string, shape ...int) checkpoint.Tensor {
	return l.findIn(l.files, name, shape...)
}

func (l *loader) findIn(files *checkpoint.Checkpoint, name string, shape ...int) (t checkpoint.Tensor) {
	if l.err == nil {
		t, l.err = files.Tensor(name, shape...)
	}
	return t
}

// openPart opens a folder that has weights of its own.
func (l *loader) openPart(folder string) (files *checkpoint.Checkpoint) {
	if l.err == nil {
		files, l.err = checkpoint.Open(folder)
	}
	if l.err == nil {
		l.parts = append(l.parts, files)
	}
	return files
}

// joined loads tensors of one type and width as one, in which the rows of each follow those of the last.
func (l *loader) joined(parts ...checkpoint.Tensor) ops.Tensor {
	if l.err != nil {
		return ops.Tensor{}
	}
	first := parts[0]
	names, shape, source := []string{first.Name}, slices.Clone(first.Shape), sections{first.Data}
	for _, part := range parts[1:] {
		if part.Type != first.Type || !slices.Equal(part.Shape[1:], shape[1:]) {
			l.err = fmt.Errorf("%s: tensor %q is %s%v, which cannot be joined to %q, %s%v",
				l.files.Path, part.Name, part.Type, part.Shape, first.Name, first.Type, first.Shape)
			return ops.Tensor{}
		}
		names, source = append(names, part.Name), append(source, part.Data)
		shape[0] += part.Shape[0]
	}
	for _, section := range source {
		l.bytes += section.Size()
	}
	return l.add(strings.Join(names, "+"), source, dtypes[first.Type], shape)
}

// constant makes weights of words that are in no file.
func (l *loader) constant(label string, words []uint32, shape ...int) ops.Tensor {
	return l.add(label, bytes.NewReader(units.Cast[byte](words)), ops.U32, shape)
}

func (l *loader) add(label string, source io.ReaderAt, dtype ops.DType, shape []int) ops.Tensor {
	var w *ops.Weights
	if l.err == nil {
		w, l.err = ops.NewWeights(l.memory, label, source, dtype, shape...)
	}
	if l.err != nil {
		return ops.Tensor{}
	}
	l.weights = append(l.weights, w)
	return w.Tensor
}

// close frees the weights and closes the files. No run may be in the course of starting.
func (l *loader) close() (err error) {
	for _, w := range l.weights {
		err = errors.Join(err, w.Close())
	}
	for _, part := range l.parts {
		err = errors.Join(err, part.Close())
	}
	return errors.Join(err, l.files.Close())
}

// sections reads several sections as if they were one.
type sections []*io.SectionReader

func (s sections) ReadAt(dst []byte, offset int64) (n int, err error) {
	for _, section := range s {
		if want := int(min(section.Size()-offset, int64(len(dst)-n))); want > 0 {
			got, err := section.ReadAt(dst[n:n+want], offset)
			if n += got; got < want {
				return n, err
			}
		}
		offset = max(offset-section.Size(), 0)
	}
	if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}
