// Package soak tells tests whether this is the long run of make soak.
package soak

import (
	"os"
	"testing"
)

// On reports whether it is.
func On() bool { return os.Getenv("SCORIA_TEST_SOAK") == "1" }

// Only skips a test in any other run.
func Only(t testing.TB) {
	t.Helper()
	if !On() {
		t.Skip("make soak runs this")
	}
}

// Pick returns what suits this run.
func Pick[T any](quick, long T) T {
	if On() {
		return long
	}
	return quick
}
