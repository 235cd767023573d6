package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// Preparation says when a [Function] makes its programs. It works as a flag, as text and as JSON.
type Preparation uint8

// The preparation modes.
const (
	// Auto is OnDemand where the runtime supports that, and otherwise Startup.
	Auto Preparation = iota
	// Startup makes and checks a program for every shape before the first request.
	Startup
	// OnDemand is ready at once, and keeps a program for a shape once it recurs.
	OnDemand
)

var preparationNames = []string{Auto: "auto", Startup: "startup", OnDemand: "on_demand"}

func (p Preparation) check() error {
	if p > OnDemand {
		return fmt.Errorf("pipeline: %v is not a preparation mode", p)
	}
	return nil
}

// Resolve returns the mode that takes effect on a runtime: see [Runtime.SupportsOnDemand].
func (p Preparation) Resolve(onDemandSupported bool) (Preparation, error) {
	switch {
	case p == OnDemand && !onDemandSupported:
		return p, errors.New("pipeline: the preparation mode on_demand is not supported under the Pool strategy or WithoutOnDemand; use startup or auto")
	case p != Auto:
		return p, p.check()
	case onDemandSupported:
		return OnDemand, nil
	}
	return Startup, nil
}

// String returns auto, startup or on_demand.
func (p Preparation) String() string {
	if p > OnDemand {
		return fmt.Sprintf("Preparation(%d)", uint8(p))
	}
	return preparationNames[p]
}

// MarshalText implements encoding.TextMarshaler.
func (p Preparation) MarshalText() ([]byte, error) { return []byte(p.String()), p.check() }

// UnmarshalText ignores letter case, spaces, hyphens and underscores.
func (p *Preparation) UnmarshalText(text []byte) error {
	bare := func(s string) string {
		return strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.TrimSpace(s))
	}
	i := slices.IndexFunc(preparationNames, func(name string) bool { return strings.EqualFold(bare(name), bare(string(text))) })
	if i < 0 {
		return fmt.Errorf("%q is not a preparation mode: use auto, startup or on_demand", text)
	}
	*p = Preparation(i)
	return nil
}

// Set implements flag.Value.
func (p *Preparation) Set(text string) error { return p.UnmarshalText([]byte(text)) }

// Type names the value in the usage text of pflag and cobra.
func (p *Preparation) Type() string { return "mode" }

// SupportsOnDemand is false if the device may allocate nothing after start-up, or was opened with on-demand capture off.
func (rt *Runtime) SupportsOnDemand() bool {
	return rt.checkMade() == nil && !rt.engine().Config().NoOnDemand && !rt.room().Strategy.Is(residency.Pool)
}
