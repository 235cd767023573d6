package ops

const (
	elementFamily     family = "element"
	curveFamily       family = "curve"
	transposeFamily   family = "transpose"
	rotaryFamily      family = "rotary"
	fusedRotaryFamily family = "fused-rotary"
)

var elementVariants = []variant{
	{family: elementFamily, shader: "element_plain", only: gpu, tile: tile{invocations: 256, depth: 1}},
	{family: elementFamily, shader: "element_plain", only: gpu, tile: tile{invocations: 128, depth: 1}},
	{family: elementFamily, shader: "element_plain", only: gpu, tile: tile{invocations: 64, depth: 1}},
	{family: elementFamily, shader: "element_plain", only: cpu, tile: tile{invocations: 64, depth: 16}},

	{family: curveFamily, shader: "element_curves", only: gpu, tile: tile{invocations: 256, depth: 1}},
	{family: curveFamily, shader: "element_curves", only: gpu, tile: tile{invocations: 128, depth: 1}},
	{family: curveFamily, shader: "element_curves", only: cpu, tile: tile{invocations: 64, depth: 16}},

	{family: transposeFamily, shader: "transpose", tile: tile{invocations: 128, rows: 64, columns: 32}},
	{family: transposeFamily, shader: "transpose", tile: tile{invocations: 64, rows: 32, columns: 32}},

	{family: rotaryFamily, shader: "rotary_single", tile: tile{invocations: 128}},
	{family: fusedRotaryFamily, shader: "rotary_fused", tile: tile{invocations: 128}},
}
