package vk

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/vulkan"
)

// LoaderVersion returns the Vulkan version of the system's loader, or an error that wraps [ErrNoLoader].
func LoaderVersion() (string, error) {
	loader, err := loadLoader()
	if err != nil {
		return "", noLoader(err)
	}
	version := vulkan.Version(1, 0)
	if loader.EnumerateInstanceVersion != nil {
		err = check("vkEnumerateInstanceVersion", loader.EnumerateInstanceVersion(&version))
	}
	return fmt.Sprintf("%d.%d.%d", version>>22&0x7f, version>>12&0x3ff, version&0xfff), err
}

// CheckDriver loads a driver's library, by its name or path, and returns the system's own words
// if that fails. The loader skips such a driver in silence. The library stays loaded.
func CheckDriver(library string) error {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	return vulkan.CheckDriver(library)
}
