package gomlx

import (
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/support/backendtest"
)

// TestCompliance is the suite of package compute. tools/gomlx.sh counts the tests of it that pass.
func TestCompliance(t *testing.T) {
	b, _ := open(t)
	backendtest.RunAll(t, b, nil)
}

func TestFinalize(t *testing.T) {
	open(t)
	backendtest.TestFinalize(t, func() (compute.Backend, error) { return New("") })
}
