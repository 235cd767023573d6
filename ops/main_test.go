package ops

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
)

// lender keeps one validated device for all tests, so that each pipeline compiles once.
// The device reports to the test that has it, and in the end to the lender.
type lender struct {
	testing.TB
	device   *testrig.Rig
	cleanups []func()
}

var sharedDevice lender

func (l *lender) Cleanup(f func()) { l.cleanups = append(l.cleanups, f) }

// lendTo is not for parallel tests.
func (l *lender) lendTo(t testing.TB) *scoria.Device {
	if l.TB = t; l.device == nil {
		l.device = testrig.Open(l)
	}
	t.Cleanup(func() {
		for _, family := range Families() {
			l.device.Runtime().Choose(catalog.Key(family, ""), "")
		}
	})
	return l.device.Device
}

// afterTests takes the errors that come when no test is left, such as leaks.
type afterTests struct {
	testing.TB
	code *int
}

func (a afterTests) Errorf(format string, args ...any) {
	fmt.Printf("FAIL: the shared device: "+format+"\n", args...)
	*a.code = 1
}

func TestMain(m *testing.M) {
	flag.Parse()
	// Without LLVM's optimiser, lavapipe gains more in compiling than these small problems lose in running.
	if (lavapipe.InUse() || lavapipeConda.InUse()) && !*exhaustive && flag.Lookup("test.bench").Value.String() == "" {
		_ = os.Setenv("GALLIVM_PERF", "nopt")
	}
	code := m.Run()
	sharedDevice.TB = afterTests{code: &code}
	for _, cleanup := range slices.Backward(sharedDevice.cleanups) {
		cleanup()
	}
	os.Exit(code)
}
