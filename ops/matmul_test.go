package ops

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// The parts share a device, and so its pipelines.
func TestMatMul(t *testing.T) {
	d := scoriatest.Open(t)
	for _, dtype := range []DType{F32, F16} {
		// With odd sizes, a buffer of f16 ends in the middle of a word.
		t.Run(dtype.String()+" in buffers with no room to spare", func(t *testing.T) {
			for _, size := range [][3]int{{0, 7, 7}, {7, 0, 7}, {7, 7, 0}, {0, 0, 0}, {1, 7, 7}, {7, 31, 33}, {31, 7, 257}} {
				a := newMatrix(t, d, dtype, size[0], size[2], placement{}, randomValues(1))
				b := newMatrix(t, d, dtype, size[2], size[1], placement{offset: 2}, randomValues(2))
				requireMatMul(t, d, a, b)
			}
		})
	}
	t.Run("f16 is summed in f32", func(t *testing.T) {
		a := newMatrix(t, d, F16, 1, 4096, placement{}, constant(8))
		b := newMatrix(t, d, F16, 4096, 1, placement{}, constant(8))
		assert.Equal(t, float32(262144), download(t, requireMatMul(t, d, a, b).buffer)[0])
	})
	t.Run("a sum longer than a driver's loops", func(t *testing.T) {
		for _, dtype := range []DType{F32, F16} {
			kernel, err := chooseMatMulKernel(d.Info(), dtype, 1, 1)
			require.NoError(t, err)
			k := kernel.unrolled << 16
			a := newMatrix(t, d, dtype, 1, k, placement{}, constant(1))
			b := newMatrix(t, d, dtype, k, 1, placement{}, func(row, _ int) float32 { return float32(row / (k / 4)) })
			assert.Equal(t, float32(k/4*(0+1+2+3)), download(t, requireMatMul(t, d, a, b).buffer)[0])
		}
	})
}

func TestF16TakesTheMatrixUnits(t *testing.T) {
	device := scoriatest.Open(t).Info()
	want := len(device.Features.MatrixShapes) > 0 || os.Getenv("SCORIA_TEST_DRIVER") == "lavapipe-conda"
	for _, side := range []int{1, 33, 4096} {
		kernel, err := chooseMatMulKernel(device, F16, side, side)
		require.NoError(t, err)
		assert.Equal(t, want, kernel.shader(matMulVariant{}).Name == "matmul_cooperative")
	}
}

func TestChainOnADiscreteCard(t *testing.T) {
	d := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	const side = 40
	x := newMatrix(t, d, F32, side, side, placement{}, randomValues(1))
	// Each product with this moves the columns one to the right, exactly.
	rotate := newMatrix(t, d, F32, side, side, placement{}, func(row, column int) float32 { return float32(oneIf((row+1)%side == column)) })
	thrice := matrix{rotate.Tensor, func(row, column int) float64 { return float64(oneIf((row+3)%side == column)) }}
	out := newOutput(t, d, side, side, placement{offset: 1})

	program, err := d.Record(func(r *pipeline.Recorder) {
		MatMul(r, MatMul(r, x.Tensor, rotate.Tensor), MatMul(r, rotate.Tensor, rotate.Tensor)).Into(out.Tensor)
	})
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, program.Run(t.Context()))
		out.requireProduct(t, x, thrice)
	}
	require.NoError(t, program.Close())
}

func TestRecordingErrors(t *testing.T) {
	d := scoriatest.Open(t)
	x := placeholder(F32, 2, 3)
	for want, operands := range map[string][2]Tensor{
		"ops: MatMul of f32[2 3] and f32[2 3]: the first has 3 columns and the second 2 rows": {x, x},
		"f32[2 3] and f16[3 2]: their types differ":                                           {x, placeholder(F16, 3, 2)},
		"f32[2 3] and f32[3]: both must have two axes":                                        {x, placeholder(F32, 3)},
		"tensor f32[3 3]: it needs 36 bytes":                                                  {x, NewTensor(x, F32, 3, 3)},
		"a tensor is the zero value":                                                          {{}, x},
		"and the device binds at most":                                                        {placeholder(F32, 1<<16, 1), placeholder(F32, 1, 1<<16)},
	} {
		_, err := d.Record(func(r *pipeline.Recorder) { MatMul(r, operands[0], operands[1]).T().Slice(0, 0, 1).Into(x) })
		assert.ErrorContains(t, err, want)
	}

	var result Tensor
	for want, dst := range map[string]memory.View{
		"ops: Into from f32[2 2]: it has 16 bytes":      x.Range(),
		"the destination is f32[4 1]":                   placeholder(F32, 4, 1),
		"f32[2 2] with strides [3 1] is not contiguous": x.Slice(1, 0, 2),
		"the buffer is nil":                             nil,
	} {
		_, err := d.Record(func(r *pipeline.Recorder) {
			result = MatMul(r, x, x.T())
			result.Into(dst)
		})
		assert.ErrorContains(t, err, want)
	}
	_, err := d.Record(func(r *pipeline.Recorder) { MatMul(r, result, x) })
	assert.ErrorContains(t, err, "f32[2 2] is a result of another recording")
}

func TestOnlyTheSpanOfASliceIsBound(t *testing.T) {
	d := scoriatest.Open(t)
	huge := placeholder(F32, 1<<20, 1<<12)
	require.NoError(t, d.Do(t.Context(), func(r *pipeline.Recorder) {
		bound, err := bindMatrix(r, huge.Slice(0, 1<<19, 1<<19+2).Slice(1, 1, 5), true)
		require.NoError(t, err)
		assert.Equal(t, boundMatrix{bytes: huge.Range().Slice(4<<31, 4*(1<<12+5)), offset: 1, stride: 1 << 12}, bound)
	}))
}
