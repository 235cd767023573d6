package ops

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-gpu/scoria/internal/kernel/attention"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/conv"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/internal/kernel/matvec"
	"github.com/scoria-gpu/scoria/internal/kernel/sorting"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
)

var exhaustive = flag.Bool("exhaustive", false, "run every case on every variant on a software driver too, which takes minutes")

const lavapipe, lavapipeConda, swiftShader = share.Lavapipe, share.LavapipeConda, share.SwiftShader

// lastShared is the latest test that a share gave to this driver.
var lastShared string

// inShareOf leaves a test to one driver, on which it may not skip. The subtests
// of such a test all stay with it, because no other driver would reach them.
func inShareOf(t *testing.T, d share.Driver) {
	t.Helper()
	if strings.HasPrefix(t.Name(), lastShared+"/") {
		return
	}
	if !*exhaustive && !d.IsCoveredHere() {
		t.Skipf("runs on %v, or with -exhaustive", d)
	}
	lastShared = t.Name()
	t.Cleanup(func() {
		if t.Skipped() && d.InUse() && !testrig.OnACard() {
			t.Errorf("skipped on %v, so it ran nowhere", d)
		}
	})
}

// driverOf deals out the rows of the table. Only one driver has cooperative matrices.
func driverOf[T catalog.Tile](f *catalog.Family[T], v catalog.Variant[T]) share.Driver {
	switch {
	case v.Uses(catalog.CooperativeMatrix):
		return lavapipeConda
	case f.Name == matmul.Family.Name || f.Name == sorting.Short.Name || f.Name == conv.Tiled.Name:
		return lavapipe
	case f.Name == attention.Family.Name || f.Name == matvec.Family.Name || f.Name == sorting.Radix.Name:
		return swiftShader // which unrolls nothing, and so compiles these soonest
	}
	return share.Drivers[(slices.Index(Families(), f.Name)+place(f, v))%len(share.Drivers)]
}
