// Package seed is the one source of the tests' random choices. make test takes it from the commit, so that each commit
// tries other cases and any run can be repeated.
package seed

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

const variable = "SCORIA_TEST_SEED"

// Of returns a seed for this run, this driver and this test, and logs how to get it again.
func Of(t testing.TB) uint64 {
	t.Helper()
	return logged(t, os.Getenv("SCORIA_TEST_DRIVER")+" "+t.Name())
}

// Shared is the same on every driver and in all subtests of a test, which can so divide one sample among them.
func Shared(t testing.TB) uint64 {
	t.Helper()
	test, _, _ := strings.Cut(t.Name(), "/")
	return logged(t, test)
}

func logged(t testing.TB, user string) uint64 {
	t.Helper()
	run := cmp.Or(os.Getenv(variable), "0")
	sum := sha256.Sum256([]byte(run + "\x00" + user))
	seed := binary.LittleEndian.Uint64(sum[:])
	t.Logf("%s=%s gives the seed %d to %s", variable, run, seed, user)
	return seed
}

// Rapid gives package rapid the test's seed until the test ends, unless the command line has -rapid.seed.
func Rapid(t testing.TB) {
	t.Helper()
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == "rapid.seed" })
	if f := flag.Lookup("rapid.seed"); !given {
		_ = f.Value.Set(fmt.Sprint(Of(t))) // both are numbers
		t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
	}
}
