// Package testkernels holds the kernels that the tests of the core packages share.
package testkernels

import _ "embed"

// The modules. Their sources in testdata say what they do.
var (
	//go:embed testdata/saxpy.spv
	Saxpy []byte
	//go:embed testdata/mix.spv
	Mix []byte
	//go:embed testdata/rows.spv
	Rows []byte
	//go:embed testdata/survey.spv
	Survey []byte
	//go:embed testdata/count.spv
	Count []byte
)

// MixParams are the push constants of Mix.
type MixParams struct{ Keep, Scale, Add uint32 }

// Apply does on the host what Mix does on the device.
func (p MixParams) Apply(src, dst []uint32) {
	for i := range dst {
		dst[i] = p.Keep*dst[i] + p.Scale*src[i%len(src)] + p.Add
	}
}
