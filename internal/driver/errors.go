package driver

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Package vk exports these, and describes them.
var (
	ErrNoLoader     = errors.New("no Vulkan loader")
	ErrNoDriver     = errors.New("no Vulkan driver")
	ErrNoDevice     = errors.New("no suitable Vulkan device")
	ErrDeviceLost   = errors.New("the device was lost")
	ErrOutOfMemory  = hal.ErrOutOfMemory
	ErrDriverFailed = errors.New("the driver failed")
)

var errLost = fmt.Errorf("vk: %w", ErrDeviceLost)

// remedy says what to install on one operating system.
type remedy struct{ loader, driver string }

func remedyFor(system string) remedy {
	switch system {
	case "windows":
		const driver = "install the current graphics driver from AMD, Intel or NVIDIA"
		return remedy{driver + ", which brings vulkan-1.dll", driver}
	case "darwin":
		return remedy{"run `brew install vulkan-loader molten-vk`", "run `brew install molten-vk`"}
	default:
		return remedy{
			"install libvulkan1 (Debian, Ubuntu), vulkan-loader (Fedora) or vulkan-icd-loader (Arch)",
			"install mesa-vulkan-drivers (AMD, Intel, and lavapipe for the CPU) or NVIDIA's driver; " +
				"an NVIDIA container also needs NVIDIA_DRIVER_CAPABILITIES=all",
		}
	}
}

func noLoader(cause error) error {
	return fmt.Errorf("%w (%w): %s", ErrNoLoader, cause, remedyFor(runtime.GOOS).loader)
}

func noDriver() error {
	return fmt.Errorf("%w: %s", ErrNoDriver, remedyFor(runtime.GOOS).driver)
}

func noDevice(cause error) error {
	return fmt.Errorf("%w (%w): %s", ErrNoDevice, cause, remedyFor(runtime.GOOS).driver)
}

// check turns a failed call into an error that names it.
func check(call string, r vulkan.Result) error {
	if r >= vulkan.Success {
		return nil
	}
	switch r {
	case vulkan.ErrorDeviceLost:
		return fmt.Errorf("vk: %s: %w", call, ErrDeviceLost)
	case vulkan.ErrorOutOfDeviceMemory, vulkan.ErrorOutOfHostMemory, vulkan.ErrorTooManyObjects, vulkan.ErrorMemoryMapFailed,
		vulkan.ErrorOutOfPoolMemory, vulkan.ErrorFragmentedPool, vulkan.ErrorFragmentation:
		return fmt.Errorf("vk: %s: %w (%v)", call, ErrOutOfMemory, r)
	default:
		return fmt.Errorf("vk: %s: %w (%v)", call, ErrDriverFailed, r)
	}
}

// created clears the handle of a failed creation, which Vulkan leaves undefined, so that clean-up may destroy it.
func created[Handle ~uint64](handle *Handle, err error) error {
	if err != nil {
		*handle = 0
	}
	return err
}
