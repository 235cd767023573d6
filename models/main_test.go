package models

import (
	"flag"
	"os"
	"testing"

	"github.com/scoria-gpu/scoria/internal/testing/share"
)

func compilesSlowly() bool {
	return share.SwiftShader.InUse() && os.Getenv("SCORIA_TEST_REAL") != "1"
}

// needsMoreKernels leaves a subtest to the drivers that cache what they compile.
func needsMoreKernels(t *testing.T) {
	if compilesSlowly() {
		t.Skip("SwiftShader compiles too slowly; set SCORIA_TEST_REAL=1 to run it all the same")
	}
}

// TestMain does the same for the examples, which cannot skip themselves.
func TestMain(m *testing.M) {
	if compilesSlowly() {
		_ = flag.Set("test.skip", "^Example") // the flag exists, and a -skip of the user's replaces this
	}
	m.Run()
}
