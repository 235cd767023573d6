// Package seed is the one source of the tests' random choices. make test takes it from the commit, so that each commit
// tries other cases and any run can be repeated.
package seed

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"testing"
)

const variable = "SCORIA_TEST_SEED"

// Of returns a seed for this run, this driver and this test, and logs how to get it again.
func Of(t testing.TB) uint64 {
	t.Helper()
	run, driver := cmp.Or(os.Getenv(variable), "0"), os.Getenv("SCORIA_TEST_DRIVER")
	sum := sha256.Sum256([]byte(run + "\x00" + driver + "\x00" + t.Name()))
	seed := binary.LittleEndian.Uint64(sum[:])
	t.Logf("seed %d, from %s=%s on driver %q", seed, variable, run, driver)
	return seed
}
