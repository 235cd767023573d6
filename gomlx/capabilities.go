package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// elementTypes has how each type is held while a program runs. A packed one is unpacked, and a complex one has a last axis of two.
var elementTypes = map[dtypes.DType]ops.DType{
	dtypes.Bool: ops.Bool, dtypes.Float16: ops.F16, dtypes.BFloat16: ops.BF16, dtypes.Float32: ops.F32, dtypes.Float64: ops.F64,
	dtypes.Int8: ops.I8, dtypes.Int16: ops.I16, dtypes.Int32: ops.I32, dtypes.Int64: ops.I64,
	dtypes.Uint8: ops.U8, dtypes.Uint16: ops.U16, dtypes.Uint32: ops.U32, dtypes.Uint64: ops.U64,
	dtypes.Int2: ops.I8, dtypes.Int4: ops.I8, dtypes.Uint2: ops.U8, dtypes.Uint4: ops.U8, dtypes.Complex64: ops.F32,
}

// These take any type, those that follow also the packed ones, and the last the complex one.
var (
	ofAnyType = []compute.OpType{
		compute.OpTypeParameter, compute.OpTypeConstant, compute.OpTypeIdentity, compute.OpTypeReshape, compute.OpTypeTranspose,
		compute.OpTypeBroadcastInDim, compute.OpTypeSlice, compute.OpTypeConcatenate, compute.OpTypeReverse, compute.OpTypeCall,
		compute.OpTypeIf, compute.OpTypeWhile, compute.OpTypeOptimizationBarrier, compute.OpTypeSchedulingBarrier,
	}
	ofPackedTypes = []compute.OpType{
		compute.OpTypeBitcast, compute.OpTypeConvertDType, compute.OpTypeFusedQuantizedDense, compute.OpTypeFusedQuantizedDenseVJP, compute.OpTypeQuantizedGather,
	}
	ofComplexType = []compute.OpType{
		compute.OpTypeComplex, compute.OpTypeReal, compute.OpTypeImag, compute.OpTypeConj, compute.OpTypeFFT,
		compute.OpTypeAdd, compute.OpTypeSub, compute.OpTypeNeg, compute.OpTypeMul, compute.OpTypeAbs,
	}
)

// leftOut are the operations that the pinned version of package compute has, and this backend has not.
var leftOut = []compute.OpType{
	compute.OpTypeInvalid, compute.OpTypeLast, compute.OpTypeDot, compute.OpTypeSelectAndScatterSum, compute.OpTypeCapturedValue,
	compute.OpTypeBlockForDotGeneral, compute.OpTypeFusedGelu, // these have no method
	compute.OpTypeDynamicBroadcastInDim, compute.OpTypeDynamicDimensionSize, compute.OpTypeDynamicShape, compute.OpTypeDynamicIota,
	compute.OpTypeDynamicPad, compute.OpTypeDynamicReshape, compute.OpTypeNonZero,
	compute.OpTypeAllReduce, compute.OpTypeCollectiveBroadcast, compute.OpTypeAllGather,
	compute.OpTypeFusedScaledDotProductAttentionVJP, compute.OpTypeFusedLinearAttention,
}

var randomState = shapes.Make(dtypes.Uint64, 2)

func (b *backend) Capabilities() compute.Capabilities {
	c := compute.Capabilities{
		Operations: map[compute.OpType]bool{}, DTypes: map[dtypes.DType]bool{}, Functions: true, SharedConstants: true,
		RNGAlgorithms: map[compute.RNGAlgorithm]bool{compute.RNGDefault: true}, DefaultRNGStateShape: randomState.Clone(),
	}
	for _, op := range compute.OpTypeValues() {
		c.Operations[op] = !slices.Contains(leftOut, op)
	}
	for dtype := range elementTypes {
		c.DTypes[dtype] = !dtype.IsComplex() && (dtype != dtypes.Float64 || b.device.Info().Features.Float64)
	}
	return c
}

func notImplemented(format string, arguments ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, arguments...), compute.ErrNotImplemented)
}

// checkShape is for a buffer, or a value that an operation takes or gives.
func checkShape(op compute.OpType, s shapes.Shape) error {
	switch _, isKnown := elementTypes[s.DType]; {
	case !isKnown:
		return notImplemented("the type %v", s.DType)
	case slices.ContainsFunc(s.Dimensions, func(n int) bool { return n < 0 }):
		return notImplemented("the dynamic shape %v", s)
	case slices.Contains(ofAnyType, op):
	case s.DType.IsPacked() && !slices.Contains(ofPackedTypes, op), s.DType.IsComplex() && !slices.Contains(ofComplexType, op):
		return notImplemented("the type %v here", s.DType)
	}
	_, err := elementTypes[s.DType].FileBytes(lengthsOf(s)...)
	return err
}

// lengthsOf are those of the tensor that holds a value.
func lengthsOf(s shapes.Shape) []int {
	if s.DType.IsComplex() {
		return append(slices.Clip(s.Dimensions), 2)
	}
	return s.Dimensions
}
