package gomlx

import (
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/support/backendtest"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// open fails the test on a validation message, and on anything that Finalize leaves on the device.
func open(t testing.TB, options ...scoria.Option) (compute.Backend, *scoria.Device) {
	device := scoriatest.Open(t, options...)
	b, err := OnDevice(device)
	require.NoError(t, err)
	t.Cleanup(b.Finalize)
	return b, device
}

func TestCompliance(t *testing.T) {
	b, _ := open(t)
	backendtest.RunAll(t, b, nil)
}

func TestFinalize(t *testing.T) {
	open(t)
	backendtest.TestFinalize(t, func() (compute.Backend, error) { return New("") })
}
