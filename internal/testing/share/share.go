// Package share deals out slow tests among the software drivers of one run of make test, so that each runs once.
// On any other driver, or on one alone, all of them run.
package share

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Driver is a software driver, by its name in tools/with-driver.sh.
type Driver string

// The drivers.
const (
	Lavapipe      Driver = "lavapipe"
	LavapipeConda Driver = "lavapipe-conda"
	SwiftShader   Driver = "swiftshader"
)

// Drivers lists them all.
var Drivers = []Driver{Lavapipe, LavapipeConda, SwiftShader}

// InUse reports whether the tests are running on d.
func (d Driver) InUse() bool { return os.Getenv("SCORIA_TEST_DRIVER") == string(d) }

// IsCoveredHere reports whether the driver in use does d's share.
func (d Driver) IsCoveredHere() bool {
	return d.isCoveredBy(os.Getenv("SCORIA_TEST_DRIVER"), strings.Fields(os.Getenv("SCORIA_TEST_DRIVERS")))
}

// isCoveredBy gives a share whose driver is not in the run to the first that is.
func (d Driver) isCoveredBy(name string, all []string) bool {
	if !slices.Contains(Drivers, Driver(name)) || !slices.Contains(all, name) {
		return true
	}
	return name == string(d) || !slices.Contains(all, string(d)) && name == all[0]
}

// To skips a test unless it is in the share of the driver in use.
func To(t testing.TB, d Driver) {
	t.Helper()
	if !d.IsCoveredHere() {
		t.Skip("runs on", d)
	}
}

// Deal returns this driver's part of some cases, which go to the Drivers in turn.
func Deal[T any](cases ...T) (mine []T) {
	for i, c := range cases {
		if Drivers[i%len(Drivers)].IsCoveredHere() {
			mine = append(mine, c)
		}
	}
	return mine
}
