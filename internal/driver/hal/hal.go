// Package hal is the contract between package driver, which implements it, and the layers
// above. It trusts its callers: arguments are validated higher up, and only
// surprises such as exhausted memory come back as errors.
package hal

import (
	"context"
	"errors"
	"time"
)

// ErrOutOfMemory reports that the driver refused an allocation. Users know it as vk.ErrOutOfMemory.
var ErrOutOfMemory = errors.New("the driver is out of memory")

// Queue names one of a device's two timelines. On a device with a single
// queue, both submit to it.
type Queue int

// The queues.
const (
	Compute Queue = iota
	Transfer
)

// Stamp is a point on both timelines. The zero value has always passed.
type Stamp [2]uint64

// Join returns the earliest point at or after both.
func (s Stamp) Join(other Stamp) Stamp {
	return Stamp{max(s[Compute], other[Compute]), max(s[Transfer], other[Transfer])}
}

// Kind is what memory is for, which decides its heap and type.
type Kind int

// The kinds of memory.
const (
	DeviceLocal  Kind = iota // fastest for kernels; never mapped
	DeviceMapped             // device memory that the host writes, where that heap is large; else as HostCached
	HostUpload               // staging that the host only writes
	HostCached               // the host reads and writes it
	Kinds
)

// Device is an open device. Its methods may be called from any goroutine.
type Device interface {
	// Allocate takes one block from the driver.
	Allocate(kind Kind, size int64) (Block, error)
	// Import makes a readable, coherent block of the caller's own memory, which must
	// outlive the block and counts against no heap. It refuses, among others, memory
	// off the device's import alignment and pages already imported. The caller then copies.
	Import(memory []byte) (Block, error)
	// Allowance is how many bytes of a kind this device may hold in all,
	// given that its caller already holds some. It allocates nothing.
	Allowance(kind Kind, held int64) int64
	Images
	// Address is where a kernel finds a buffer's region. It needs the feature DeviceAddresses.
	Address(Region) uint64
	Shaders() Shaders
	NewPipeline(PipelineSpec) (Pipeline, error)
	Cache
	NewCommands(Queue) (Commands, error)
	// MostRecordedDispatches bounds those that all Commands hold together. Zero means no bound.
	MostRecordedDispatches() int
	// NewTimer needs the Timestamps feature.
	NewTimer(marks int) (Timer, error)
	// Submit runs commands on their queue, after all its earlier work and after
	// the given point. It returns the next value of that queue's timeline.
	Submit(commands Commands, after Stamp) (Stamp, error)
	// SubmitBetween is Submit with two more command buffers of that queue, right before and right behind.
	SubmitBetween(before, commands, behind Commands, after Stamp) (Stamp, error)
	// Passed reports whether the device has reached a point.
	Passed(Stamp) bool
	// Wait returns nil only if the work really ran, and so never on a lost device.
	Wait(context.Context, Stamp) error
	// WaitIdle waits for all that was submitted, by other means if Wait fails. It precedes freeing.
	WaitIdle() error
	// Err is nil until the device is lost, and from then on wraps vk.ErrDeviceLost. It calls no driver.
	Err() error
	Sharing
	// Presenter is nil unless the device was opened for a window.
	Presenter() Presenter
	// Close waits for the device and destroys it. It reports objects left alive.
	Close() error
}

// Cache is the driver's store of compiled pipelines. There is none until the first merge.
type Cache interface {
	// CacheKey differs between any two devices or drivers that cannot read each other's data.
	CacheKey() []byte
	// MergeCache adds what CacheData once returned under the same key, or with nil, nothing.
	MergeCache(data []byte) error
	CacheData() ([]byte, error)
}

// Timer holds readings of the device's clock.
type Timer interface {
	// Read returns the marks of a submission that has finished. They count from an arbitrary moment.
	Read() ([]time.Duration, error)
	Free()
}

// Block is one driver allocation, spanned by one buffer.
type Block interface {
	// Bytes is the mapping, or nil.
	Bytes() []byte
	// Readable reports whether the host can read the mapping at a useful speed.
	Readable() bool
	Heap() int
	Handle() uint64 // the VkBuffer or VkImage
	// Flush publishes host writes and Invalidate fetches device writes.
	// Both round outward to whole atoms.
	Flush(offset, size int64) error
	Invalidate(offset, size int64) error
	Free()
}

// Region is a byte range of a block.
type Region struct {
	Block        Block
	Offset, Size int64
}

// Slice returns a part of the region.
func (r Region) Slice(offset, size int64) Region { return Region{r.Block, r.Offset + offset, size} }

// Bytes returns the region's part of a mapped block.
func (r Region) Bytes() []byte { return r.Block.Bytes()[r.Offset:][:r.Size:r.Size] }

// Flush publishes the host's writes to the region.
func (r Region) Flush() error { return r.Block.Flush(r.Offset, r.Size) }

// Invalidate fetches the device's writes to the region.
func (r Region) Invalidate() error { return r.Block.Invalidate(r.Offset, r.Size) }

// Piece is one copy of CopyPieces.
type Piece struct{ Dst, Src, Size int64 }

// MostFilledBytes is what one command can hold.
const MostFilledBytes = 65536

// Commands is a command buffer with its descriptors, for one goroutine at a time.
// What it holds runs after all earlier work on its queue, and its results are
// visible to the host once its stamp has passed.
type Commands interface {
	// Begin discards the last recording, and takes the kernel of each dispatch of the next.
	Begin(dispatches ...Pipeline) error
	// Dispatch takes the descriptors of each slot in turn.
	Dispatch(p Pipeline, bound []Descriptor, push []byte, groups [3]uint32)
	// DispatchIndirect reads the three counts of workgroups when it runs.
	DispatchIndirect(p Pipeline, bound []Descriptor, push []byte, groups Region)
	// Mark reads the clock once all earlier commands are done. Mark 0 comes first, and every mark is made once.
	Mark(t Timer, mark int)
	// Label names the commands up to the next Label, for debuggers.
	Label(string)
	Copy(dst, src Region)
	// CopyPieces is one command for many copies, whose offsets count from those of the regions.
	CopyPieces(dst, src Region, pieces []Piece)
	Zero(Region)
	// Fill puts whole words, at most MostFilledBytes, at the start of a buffer's region.
	Fill(dst Region, bytes []byte)
	Barrier()
	// End reports the first error since Begin.
	End() error
	Free()
}
