package gomlx

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// constant is bytes on the host, which any graph of its backend may use. While executables do, they share Weights of it.
type constant struct {
	backend *backend
	bytes   []byte

	mu    sync.Mutex
	loads map[ops.DType]*load
}

type load struct {
	*ops.Weights
	users int
}

func (f *function) Constant(flat any, dimensions ...int) (compute.Value, error) {
	dtype, length, err := dtypes.FromAnySlice(flat)
	if err != nil {
		return nil, fmt.Errorf("gomlx: a constant: %w", err)
	}
	shape := shapes.Shape{DType: dtype, Dimensions: slices.Clone(dimensions)}
	if err := checkShape(compute.OpTypeConstant, shape); err != nil {
		return nil, fmt.Errorf("gomlx: a constant: %w", err)
	} else if length != shape.Size() {
		return nil, fmt.Errorf("gomlx: a constant of %v cannot have %d values", shape, length)
	}
	return f.constant(shape, slices.Clone(dtypes.UnsafeByteSliceFromAny(flat)))
}

// ConstantFromBuffer takes the bytes to the host, so that the device can drop its copy at no cost.
func (f *function) ConstantFromBuffer(given compute.Buffer, donate bool) (compute.Value, error) {
	b, err := f.builder.backend.bufferOf(given)
	if err != nil {
		return nil, err
	}
	contents := make([]byte, b.shape.ByteSize())
	if err = b.with(0, func(s *storage) error { return s.Read(background, 0, contents) }); donate {
		err = errors.Join(err, b.Finalize())
	}
	if err != nil {
		return nil, err
	}
	return f.constant(b.shape, contents)
}

func (f *function) constant(shape shapes.Shape, contents []byte) (compute.Value, error) {
	c := &constant{backend: f.builder.backend, bytes: contents, loads: map[ops.DType]*load{}}
	return orError(&value{shape: shape, constant: c}, f.change(nil, func([]*value) error { return nil }))
}

// repeated reports whether all elements are one number that a kernel can take as a parameter.
func (c *constant) repeated(dtype dtypes.DType) (number float64, isOne bool) {
	if dtype.IsPacked() || dtype.IsComplex() || !bytes.Equal(c.bytes[dtype.Size():], c.bytes[:len(c.bytes)-dtype.Size()]) {
		return 0, false
	}
	one := dtypes.MakeAnySlice(dtype, 1)
	copy(dtypes.UnsafeByteSliceFromAny(one), c.bytes)
	switch first := reflect.ValueOf(one).Index(0); x := first.Interface().(type) {
	case bool:
		return float64(c.bytes[0]), true
	case interface{ Float32() float32 }:
		number = float64(x.Float32())
	default:
		number = first.Convert(reflect.TypeFor[float64]()).Float()
	}
	return number, !math.IsNaN(number) && (dtype.IsFloat() || math.Abs(number) < 1<<53)
}

// retain gives weights of a type and a shape, which is the same for each type. The caller releases them.
func (c *constant) retain(dtype ops.DType, lengths ...int) (tensor, func(), error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.loads[dtype]
	if l == nil {
		w, err := ops.NewWeights(c.backend.device.Memory(), fmt.Sprint("constant ", dtype, lengths), bytes.NewReader(c.bytes), dtype, lengths...)
		if err != nil {
			return w.Tensor, func() {}, err
		}
		l = &load{Weights: w}
		c.loads[dtype] = l
		c.backend.keep(w)
	}
	l.users++
	return l.Tensor, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(c.loads, dtype)
			_ = c.backend.free(l.Weights) // only a buffer that is viewed or lent fails to close
		}
	}, nil
}
