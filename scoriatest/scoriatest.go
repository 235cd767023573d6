// Package scoriatest opens devices for tests: with validation on, with leak
// checks, and if asked, dressed up as hardware that the machine does not have.
package scoriatest

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/engine"
)

// Open opens a device that is closed when the test ends. The test fails if there
// is no device, on any message of the Khronos validation layer, which also checks
// synchronization, and if a buffer is left open or a driver object leaks.
// The disk cache is off unless an option names a folder.
//
// On a machine without that layer, set SCORIA_TEST_VALIDATION=off.
//
// With SCORIA_TEST_CARD set to amd, amd-rdna2, intel-arc, nvidia or nvidia-16x8, the device is that card
// unless an option simulates another layout. Kernels are then chosen as on the card, and run in its
// subgroups and with its cooperative matrices. That takes the lavapipe of Mesa 26.
func Open(t testing.TB, options ...scoria.Option) *scoria.Device {
	t.Helper()
	validate := func(s *engine.Config) {
		if os.Getenv("SCORIA_TEST_VALIDATION") != "off" {
			s.Driver.OnMessage = func(message string) { t.Errorf("validation: %s", message) }
		}
	}
	device, err := scoria.Open(append([]scoria.Option{validate, simulateCard(t), scoria.WithoutCache()}, options...)...)
	if err != nil {
		t.Fatalf("opening a device: %v", err)
	}
	t.Cleanup(func() {
		if err := device.Close(); err != nil {
			t.Errorf("closing the device: %v", err)
		}
	})
	return device
}

func simulateCard(t testing.TB) scoria.Option {
	t.Helper()
	name, cards := os.Getenv("SCORIA_TEST_CARD"), simulate.Cards()
	card, known := cards[name]
	if !known && name != "" {
		t.Fatalf("SCORIA_TEST_CARD is %q, which is not one of %v", name, slices.Sorted(maps.Keys(cards)))
	}
	return func(s *engine.Config) {
		if known {
			simulate.New(card, func(misuse string) { t.Errorf("simulated %s: %s", name, misuse) }).Install(&s.Driver)
		}
	}
}

// Layout is a device's heaps, memory types, queues and limits.
type Layout string

// The layouts.
const (
	Native          Layout = "native"            // the real driver's own
	NVIDIA          Layout = "nvidia"            // a discrete card with a transfer queue
	AMD             Layout = "amd"               // a card of which the host can map only 256 MiB
	AMDResizableBAR Layout = "amd-resizable-bar" // a card that the host can map whole
	AMDAPU          Layout = "amd-apu"           // a 256 MiB carve-out beside system memory
	IntelIntegrated Layout = "intel-integrated"  // one heap, all of it mappable, and one queue
	IntelArc        Layout = "intel-arc"         // a card whose host memory is all cached
	Apple           Layout = "apple"             // one heap, with private and shared types
	Minimal         Layout = "minimal"           // only what Vulkan guarantees, and memory that needs flushing
)

var layouts = map[Layout]func() simulate.Layout{
	NVIDIA:          simulate.NVIDIA,
	AMD:             simulate.AMD,
	AMDResizableBAR: simulate.AMDResizableBAR,
	AMDAPU:          simulate.AMDAPU,
	IntelIntegrated: simulate.IntelIntegrated,
	IntelArc:        simulate.IntelArc,
	Apple:           simulate.Apple,
	Minimal:         simulate.Minimal,
}

// Layouts lists all of them, Native first.
func Layouts() []Layout {
	return []Layout{Native, NVIDIA, AMD, AMDResizableBAR, AMDAPU, IntelIntegrated, IntelArc, Apple, Minimal}
}

// Simulate makes the real driver present a layout. Kernels still really run.
// A missing copy, flush or semaphore, which a software driver forgives, then
// gives a wrong answer or fails the test. A simulated device has no window, and cannot be adopted.
func Simulate(t testing.TB, layout Layout) scoria.Option {
	t.Helper()
	describe, known := layouts[layout]
	if !known && layout != Native {
		t.Fatalf("%q is not a layout: use one of %v", layout, Layouts())
	}
	return func(s *engine.Config) {
		if known {
			s.Driver.Layer = simulate.New(describe(), func(misuse string) { t.Errorf("simulated %s: %s", layout, misuse) })
		}
	}
}
