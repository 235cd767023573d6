package cluster

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// leaveAddressSpace lets the process map only so many more bytes until the test ends.
func leaveAddressSpace(t *testing.T, bytes uint64) {
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	var pages uint64
	_, err = fmt.Sscan(string(statm), &pages)
	require.NoError(t, err)
	var usual unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_AS, &usual))
	limit := min(pages*uint64(os.Getpagesize())+bytes, usual.Cur)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: usual.Max}))
	t.Cleanup(func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &usual)) })
}

func TestResultsThatExceedRAMAreAnError(t *testing.T) {
	const rows = 1 << 15
	device, data := scoriatest.Open(t), Data{Source: endless, Rows: rows, Columns: 1}
	leaveAddressSpace(t, 4*units.GiB)
	for instead, err := range map[string]error{
		"Index.Distances": errorOf(Pairwise(t.Context(), device, data, data, Euclidean)),
		"Index.Search":    errorOf(Nearest(t.Context(), device, data, data, rows, Euclidean)),
	} {
		var refusal *memory.OutOfMemoryError
		require.ErrorAs(t, err, &refusal)
		assert.EqualValues(t, 8*units.GiB, refusal.Requested)
		assert.ErrorContains(t, err, instead)
	}
}
