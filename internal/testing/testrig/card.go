package testrig

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/simulate/standin"
)

// OnACard reports whether SCORIA_TEST_CARD makes the tests' devices simulate one, with its kernels.
func OnACard() bool { return os.Getenv("SCORIA_TEST_CARD") != "" }

// OpenCard is Open for a test that is skipped without such a card. It logs the kernels that ran.
func OpenCard(t testing.TB, options ...scoria.Option) *Rig {
	t.Helper()
	if !OnACard() {
		t.Skip("needs a simulated card: run `make test-simulated`")
	}
	r := Open(t, options...)
	t.Cleanup(func() { t.Logf("%s ran %v", r.Info().Name, slices.Compact(r.Layer.Kernels())) })
	return r
}

// RanOnMatrices requires that a kernel whose name starts so has used the card's matrix units, if it has any.
func (r *Rig) RanOnMatrices(name string) {
	r.t.Helper()
	if shapes := r.Info().Features.MatrixShapes; len(shapes) > 0 {
		r.ran(name, "on the matrix units", func(k simulate.Kernel) bool { return k.Product != standin.Shape{} })
	}
}

// RanInSubgroups requires that a kernel whose name starts so has used the card's subgroups.
func (r *Rig) RanInSubgroups(name string) {
	r.t.Helper()
	r.ran(name, "in subgroups", func(k simulate.Kernel) bool { return k.Lanes >= r.Info().Limits.MinSubgroupSize })
}

func (r *Rig) ran(name, how string, did func(simulate.Kernel) bool) {
	r.t.Helper()
	all := r.Layer.Kernels()
	found := slices.ContainsFunc(all, func(k simulate.Kernel) bool { return strings.HasPrefix(k.Name, name) && did(k) })
	assert.True(r.t, found, "no %s ran %s, only %v", name, how, all)
}
