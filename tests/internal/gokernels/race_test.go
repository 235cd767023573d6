//go:build race

package gokernels

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
)

func TestTheRaceDetectorShowsAMissingBarrier(t *testing.T) {
	const inChild = "SCORIA_TEST_NO_BARRIER"
	x, waits := filled(64, func(i int) int32 { return int32(i) }), os.Getenv(inChild) == ""
	require.NoError(t, Mirror.OnCPU(t.Context(), scoria.Items(len(x)), waits, x))
	if !waits {
		return
	}
	assert.EqualValues(t, 63, x[0])
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	output, err := child.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(output), "DATA RACE")
	assert.Contains(t, string(output), "gokernels.mirror")
}
