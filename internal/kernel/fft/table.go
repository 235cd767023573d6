// Package fft lists the kernels for Fourier transforms, and divides a length into their passes and stages.
package fft

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile bounds a workgroup. A point is a complex number.
type Tile struct {
	Invocations int
	// Held points are in the registers of an invocation. A larger prime is held whole.
	Held int
	// Points are in the shared memory of several lines. One line alone may take all that the device has.
	Points int
}

// Workgroup implements [catalog.Tile]. It depends on the length, and keeps to the device's limit.
func (Tile) Workgroup() int { return 0 }

// Family does one pass over memory. Passes are planned for the first tile, so that one can do them all.
var Family = catalog.NewFamily("fft", []catalog.Variant[Tile]{
	{Shader: "fft", Tile: Tile{Invocations: 512, Held: 16, Points: 4096}},
	{Shader: "fft", Tile: Tile{Invocations: 1024, Held: 8, Points: 4096}},
	{Shader: "fft", Tile: Tile{Invocations: 256, Held: 16, Points: 2048}},
})
