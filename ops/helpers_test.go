package ops

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// matrix is a tensor with a copy of its values on the host.
type matrix struct {
	Tensor
	at func(row, column int) float64
}

// placement says how a matrix lies in its buffer, in elements. All else in the buffer is NaN.
type placement struct {
	transposed bool
	offset     int // before the first line
	gap        int // after each line
}

func upload[T memory.Element](t testing.TB, d *scoria.Device, values []T) *scoria.Buffer[T] {
	t.Helper()
	b, err := scoria.From(d, values)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func download(t testing.TB, b *scoria.Buffer[float32]) []float32 {
	t.Helper()
	values := make([]float32, b.Len())
	require.NoError(t, b.Read(t.Context(), values))
	return values
}

// newMatrix rounds the values to the type. The buffer ends with the last line.
func newMatrix(t testing.TB, d *scoria.Device, dtype DType, rows, columns int, p placement, value func(row, column int) float32) matrix {
	t.Helper()
	if p.transposed {
		p.transposed = false
		m := newMatrix(t, d, dtype, columns, rows, p, func(row, column int) float32 { return value(column, row) })
		return matrix{m.T(), func(row, column int) float64 { return m.at(column, row) }}
	}
	stride := columns + p.gap
	values := make([]float32, p.offset+rows*stride)
	var bytes []byte
	for i := range values {
		values[i] = float32(math.NaN())
		if at := i - p.offset; at >= 0 && at%stride < columns {
			values[i] = value(at/stride, at%stride)
		}
		if dtype == F16 {
			half := float16.Fromfloat32(values[i])
			values[i], bytes = half.Float32(), binary.LittleEndian.AppendUint16(bytes, half.Bits())
		} else {
			bytes = binary.LittleEndian.AppendUint32(bytes, math.Float32bits(values[i]))
		}
	}
	view := upload(t, d, bytes).Slice(p.offset*int(dtype.bytes()), len(bytes))
	return matrix{
		NewTensor(view, dtype, rows, stride).Slice(1, 0, columns),
		func(row, column int) float64 { return float64(values[p.offset+row*stride+column]) },
	}
}

// randomValues stay clear of f16's subnormals, which a device may flush.
func randomValues(seed uint64) func(row, column int) float32 {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(int, int) float32 { return (0.01 + random.Float32()) * float32(1-2*random.IntN(2)) }
}

func constant(value float32) func(row, column int) float32 {
	return func(int, int) float32 { return value }
}

// output is a poisoned matrix of f32 amid guard values.
type output struct {
	Tensor
	buffer *scoria.Buffer[float32]
	place  placement
}

const poison = 1e30

func newOutput(t testing.TB, d *scoria.Device, rows, columns int, p placement) output {
	t.Helper()
	const guards = 1024
	end := p.offset + rows*(columns+p.gap)
	values := make([]float32, end+guards)
	for i := range values {
		values[i] = poison
	}
	buffer := upload(t, d, values)
	return output{NewTensor(buffer.Slice(p.offset, end), F32, rows, columns+p.gap).Slice(1, 0, columns), buffer, p}
}

// requireProduct checks that the output is a × b, and that its guards are untouched.
func (o output) requireProduct(t testing.TB, a, b matrix) {
	t.Helper()
	rows, columns := o.shape[0], o.shape[1]
	stride := columns + o.place.gap
	for i, got := range download(t, o.buffer) {
		if at := i - o.place.offset; at >= 0 && at < rows*stride && at%stride < columns {
			requireElement(t, a, b, at/stride, at%stride, got)
		} else if got != poison {
			t.Fatalf("%v × %v wrote %v outside its result, at element %d", a, b, got, at)
		}
	}
}

// requireElement allows what a sum of k products may lose in any order: k roundings of
// Σ|a·b|. Each counts as a whole unit in the last place, because matrix units truncate.
func requireElement(t testing.TB, a, b matrix, row, column int, got float32) {
	var want, magnitude float64
	for k := range a.shape[1] {
		term := a.at(row, k) * b.at(k, column)
		want, magnitude = want+term, magnitude+math.Abs(term)
	}
	bound := float64(a.shape[1]) * 0x1p-23 * magnitude
	right := math.Abs(float64(got)-want) <= bound
	if math.IsNaN(want) || math.IsInf(want, 0) {
		right = float64(got) == want || math.IsNaN(want) && math.IsNaN(float64(got))
	}
	if !right {
		t.Fatalf("%v × %v at (%d, %d) is %v, not %v ± %v", a, b, row, column, got, want, bound)
	}
}

// requireMatMul runs the public operation and checks its result.
func requireMatMul(t testing.TB, d *scoria.Device, a, b matrix) output {
	t.Helper()
	c := newOutput(t, d, a.shape[0], b.shape[1], placement{})
	require.NoError(t, d.Do(t.Context(), func(r *pipeline.Recorder) { MatMul(r, a.Tensor, b.Tensor).Into(c.Tensor) }))
	c.requireProduct(t, a, b)
	return c
}
