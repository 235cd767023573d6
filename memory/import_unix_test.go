//go:build unix

package memory_test

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// A file of weights is usually mapped like this.
func TestReadOnlyPagesCanBeImportedByCopy(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	r, want := testrig.Open(t, scoriatest.Simulate(t, scoriatest.Minimal)), testrig.Words(link, 1)
	own, err := unix.Mmap(-1, 0, link, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(own)) }()
	copy(own, units.Cast[byte](want))
	require.NoError(t, unix.Mprotect(own, unix.PROT_READ))

	p, err := r.Memory().Import(own)
	require.NoError(t, err)
	b := r.New(link, memory.BufferOptions{})
	require.NoError(t, memory.Copy(t.Context(), b, p))
	require.NotPanics(t, func() { require.NoError(t, p.Close()) })
	r.Holds(b, want)
}
