package vk

import (
	"github.com/scoria-gpu/scoria/internal/base/mirror"
	"github.com/scoria-gpu/scoria/internal/driver"
)

// Devices lists the devices, best first: discrete GPUs by memory, then integrated
// ones, then software, then those that cannot be opened. A GPU that two drivers
// expose is listed once.
func Devices() ([]Info, error) {
	all, err := driver.Devices()
	return mirror.To[[]Info](all), err
}
