package vk

import (
	"errors"

	"github.com/scoria-gpu/scoria/internal/driver"
)

// The ways to find no device. They come wrapped with what to install.
var (
	ErrNoLoader = driver.ErrNoLoader
	ErrNoDriver = driver.ErrNoDriver
	ErrNoDevice = driver.ErrNoDevice
)

// The ways for a call of the driver to fail. The error that wraps one names the call.
var (
	// ErrDeviceLost is permanent: close the device and open it again.
	ErrDeviceLost = driver.ErrDeviceLost
	// ErrOutOfMemory means that the driver had no room, on the device or on the host. That may pass.
	// If the room was for a buffer, it comes inside a memory.OutOfMemoryError.
	ErrOutOfMemory = driver.ErrOutOfMemory
	// ErrDriverFailed is any other failure, such as a kernel that the driver cannot compile. The device stays usable.
	ErrDriverFailed = driver.ErrDriverFailed
)

// ErrWrongResults means that the device gave a result that cannot be right. Trust nothing else that it computed.
var ErrWrongResults = errors.New("the device computes wrongly")
