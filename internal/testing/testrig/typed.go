package testrig

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
)

// From returns a buffer of some values, which is closed when the test ends.
func From[T any](t testing.TB, r *Rig, values ...T) *scoria.Buffer[T] {
	t.Helper()
	b, err := scoria.From(r.Device, values)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

// Values returns all that a buffer holds.
func Values[T any](t testing.TB, b *scoria.Buffer[T]) []T {
	t.Helper()
	values := make([]T, b.Len())
	require.NoError(t, b.Read(t.Context(), values))
	return values
}
