package gokernels

import (
	"math"

	"github.com/scoria-gpu/scoria/gpu"
)

// functionNames are those of the results of singles and doubles, in order.
const functionNames = "Abs Floor Ceil Trunc Round RoundToEven Sqrt Cbrt Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Erf Pow Hypot Atan2 Mod Min Max Copysign quotient negative classes"

const functions = 35

//scoria:kernel workgroup=32
func singles(t gpu.Thread, in [][2]float32, out [][functions]float32) {
	x, y := in[t.Item()][0], in[t.Item()][1]
	out[t.Item()] = [...]float32{
		float32(math.Abs(float64(x))), float32(math.Floor(float64(x))), float32(math.Ceil(float64(x))), float32(math.Trunc(float64(x))),
		float32(math.Round(float64(x))), float32(math.RoundToEven(float64(x))), float32(math.Sqrt(float64(x))), float32(math.Cbrt(float64(x))),
		float32(math.Exp(float64(x))), float32(math.Exp2(float64(x))), float32(math.Expm1(float64(x))), float32(math.Log(float64(x))),
		float32(math.Log2(float64(x))), float32(math.Log10(float64(x))), float32(math.Log1p(float64(x))), float32(math.Sin(float64(x))),
		float32(math.Cos(float64(x))), float32(math.Tan(float64(x))), float32(math.Asin(float64(x))), float32(math.Acos(float64(x))),
		float32(math.Atan(float64(x))), float32(math.Sinh(float64(x))), float32(math.Cosh(float64(x))), float32(math.Tanh(float64(x))),
		float32(math.Erf(float64(x))),
		float32(math.Pow(float64(x), float64(y))), float32(math.Hypot(float64(x), float64(y))), float32(math.Atan2(float64(x), float64(y))),
		float32(math.Mod(float64(x), float64(y))), float32(math.Min(float64(x), float64(y))), float32(math.Max(float64(x), float64(y))),
		float32(math.Copysign(float64(x), float64(y))),
		x / y, -x, float32(flag(math.IsNaN(float64(x)), 1) + flag(math.IsInf(float64(x), -1), 2) + flag(math.Float32bits(y)>>31 == 1, 4) + flag(x != y, 8)),
	}
}

//scoria:kernel workgroup=32
func doubles(t gpu.Thread, in [][2]float64, out [][functions]float64) {
	x, y := in[t.Item()][0], in[t.Item()][1]
	out[t.Item()] = [...]float64{
		math.Abs(x), math.Floor(x), math.Ceil(x), math.Trunc(x), math.Round(x), math.RoundToEven(x), math.Sqrt(x), math.Cbrt(x), math.Exp(x),
		math.Exp2(x), math.Expm1(x), math.Log(x), math.Log2(x), math.Log10(x), math.Log1p(x), math.Sin(x), math.Cos(x), math.Tan(x),
		math.Asin(x), math.Acos(x), math.Atan(x), math.Sinh(x), math.Cosh(x), math.Tanh(x), math.Erf(x),
		math.Pow(x, y), math.Hypot(x, y), math.Atan2(x, y), math.Mod(x, y), math.Min(x, y), math.Max(x, y), math.Copysign(x, y),
		x / y, -x, float64(flag(math.IsNaN(x), 1) + flag(math.IsInf(x, -1), 2) + flag(math.Signbit(y), 4) + flag(x != y, 8)),
	}
}

func flag(holds bool, value int32) int32 { return countOf(holds) * value }

//scoria:kernel workgroup=1
func sigmoid(t gpu.Thread, in, out []float32) {
	out[t.Item()] = 1 / (1 + float32(math.Exp(-float64(in[t.Item()]))))
}

//scoria:kernel workgroup=1
func fraction(t gpu.Thread, in, out []float32) {
	x := in[t.Item()]
	out[t.Item()] = x - float32(int(x))
}
