package ops

import "github.com/scoria-gpu/scoria/pipeline"

// recordMatVec records c = a×b with all the options, if a has few rows and b's lines run along K, as
// those of a transposed weight matrix do. Otherwise it records nothing, and taken is false.
//
// The caller has checked shapes and types: c is a contiguous M×N result of a float type, a is M×K, b and
// the gate are K×N, the gain has K elements, the bias N, and the residual broadcasts to M×N. Batches
// against one b should be merged into M first. It splits the work itself, so call it outside any Split.
func recordMatVec(_ *pipeline.Recorder, _, _, _ Tensor, _ matMulOptions) (taken bool, err error) {
	return false, nil
}
