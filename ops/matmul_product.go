package ops

import (
	"cmp"

	"github.com/scoria-gpu/scoria/pipeline"
)

// product is c = a × b, or with accumulate, c += a × b. Each may be a slice of a
// larger matrix, and only the bytes that it spans are bound. None is empty, and
// the elements of a row of c are adjacent.
type product struct {
	c, a, b    Tensor
	accumulate bool
}

// matMulParams are the push constants of shaders/matmul.glsl.
type matMulParams struct {
	M, N, K          uint32
	AOffset, AStride uint32
	BOffset, BStride uint32
	COffset, CStride uint32
}

// record adds one dispatch, or several along k where the driver bounds loops.
func (p product) record(r *pipeline.Recorder, kernel matMulKernel) error {
	k := p.a.shape[1]
	depth := cmp.Or(kernel.longestSum(), k)
	for start := 0; start < k; start += depth {
		end := start + min(depth, k-start)
		part := product{p.c, p.a.Slice(1, start, end), p.b.Slice(0, start, end), p.accumulate || start > 0}
		if err := part.dispatch(r, kernel); err != nil {
			return err
		}
	}
	return nil
}

func (p product) dispatch(r *pipeline.Recorder, kernel matMulKernel) error {
	aAlongK, bAlongK := hasAdjacentColumns(p.a), !hasAdjacentColumns(p.b)
	a, aErr := bindMatrix(r, p.a, aAlongK)
	b, bErr := bindMatrix(r, p.b, !bAlongK)
	c, cErr := bindMatrix(r, p.c, true)
	if err := cmp.Or(aErr, bErr, cErr); err != nil {
		return err
	}
	m, n, k := p.c.shape[0], p.c.shape[1], p.a.shape[1]
	shader := kernel.shader(matMulVariant{aAlongK, bAlongK, a.aligned, b.aligned, c.aligned, p.accumulate})
	params := matMulParams{
		M: uint32(m), N: uint32(n), K: uint32(k),
		AOffset: a.offset, AStride: a.stride,
		BOffset: b.offset, BStride: b.stride,
		COffset: c.offset, CStride: c.stride,
	}
	r.Dispatch(r.Load(shader), kernel.grid(m, n), params, a.bytes, b.bytes, c.bytes)
	return nil
}
