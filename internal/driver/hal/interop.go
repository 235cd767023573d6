package hal

import "context"

// Point is a value of somebody's semaphore.
type Point struct{ Semaphore, Value uint64 }

// Sharing is what an adopted device does with its app's objects. Any other answers with errors.
type Sharing interface {
	CheckAdopted() error
	// Wrap makes a block of the app's buffer, which must reach to the given byte.
	Wrap(buffer uint64, end int64) (Block, error)
	// WrapImage is the same for its image, which each submission finds and leaves in a VkImageLayout.
	WrapImage(image uint64, spec *ImageSpec, layout int32) (ImageBlock, error)
	// Synchronize is a submission of no commands. Later work comes after its waits, and its signals after earlier work.
	Synchronize(waits, signals []Point) (Stamp, error)
}

// Window is what a window system knows and Vulkan needs.
type Window struct {
	Extensions []string // of the instance
	NewSurface func(instance uintptr) (uint64, error)
}

// Image describes a window's pixels, which are four bytes each with alpha last.
type Image struct {
	Width, Height int
	BlueFirst     bool
}

// Presenter shows frames in a window, for one goroutine at a time. A frame is Acquire, Copy and Show.
type Presenter interface {
	// Acquire waits for the window, whose size is given. An image of no area means that this frame cannot be shown.
	Acquire(ctx context.Context, width, height int) (Image, error)
	// Copy is a submission to the compute queue.
	Copy(pixels Region, after Stamp) (Stamp, error)
	Show() error
}
