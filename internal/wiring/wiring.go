// Package wiring carries functions from one of our packages to a higher one without
// their being exported. Each package leaves its own here when it is imported.
package wiring

import "reflect"

// The openers. Their types name packages above this one, so internal/settings states them.
var OpenDriver, AdoptDriver, OpenMemory, OpenRuntime any

// What the command that examines a driver needs of vk.
var (
	LoaderVersion func() (string, error)
	CheckDriver   func(library string) error
)

// A *memory.Buffer remembers the Go type that it was made for, so that ops can refuse to take it for another.
var (
	MarkElements func(buffer any, kind reflect.Kind)
	ElementsOf   func(buffer any) reflect.Kind
)

// Memory sets up a device's memory. The zero value gives the defaults, which the root package's options describe.
type Memory[Strategy, Hints any] struct {
	Strategy            Strategy
	Budget, PinnedLimit int64
	SpillThreshold      float64
	Hints               Hints
}

// Runtime is the same for programs.
type Runtime struct {
	CacheDir            string
	NoCache, NoOnDemand bool
}
