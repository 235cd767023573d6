package stopwatch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// The first stages of all repetitions would run at once, and seem faster than they are.
func TestRepetitionsThatWouldOverlapAreQueued(t *testing.T) {
	device := scoriatest.Open(t)
	output, err := scoria.New[uint32](device, 4)
	require.NoError(t, err)
	defer func() { require.NoError(t, output.Close()) }()
	for stages, wantAlone := range map[int]bool{1: false, 2: true} {
		repetitions := map[*pipeline.Recorder]int{}
		var last *pipeline.Recorder
		_, err := Watch{Run: time.Hour, Samples: 1}.Repeated(t.Context(), device.Runtime(), func(r *pipeline.Recorder) {
			last = r
			if repetitions[r]++; stages == 1 {
				r.Zero(output)
				return
			}
			between := memory.Placeholder(32, memory.Activations, "between").Range()
			r.Zero(between)
			r.Copy(output, between.Section(0, 16))
		})
		require.NoError(t, err)
		assert.Equal(t, wantAlone, repetitions[last] == 1, "%d stages", stages)
	}
}
