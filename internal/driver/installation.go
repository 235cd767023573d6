package driver

import (
	"errors"
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// LoaderVersion returns the Vulkan version of the system's loader, or an error that wraps [ErrNoLoader].
func LoaderVersion() (string, error) {
	loader, err := loadLoader()
	if err != nil {
		return "", noLoader(err)
	}
	version, err := versionOf(loader)
	if err != nil {
		return "", err
	}
	return versionText(version), nil
}

func versionOf(loader *vulkan.Loader) (version uint32, err error) {
	if loader.EnumerateInstanceVersion == nil {
		return vulkan.Version(1, 0), nil
	}
	err = check("vkEnumerateInstanceVersion", loader.EnumerateInstanceVersion(&version))
	return version, err
}

// CheckDriver loads a driver's library, by its name or path, and returns the system's own words
// if that fails. The loader skips such a driver in silence. The library stays loaded.
func CheckDriver(library string) error {
	if library == "" || strings.ContainsRune(library, 0) { // the system would take these for other names
		return errors.New("vk: the name of the driver's library is empty or has a zero byte")
	}
	lifecycle.Lock()
	defer lifecycle.Unlock()
	return vulkan.CheckDriver(library)
}
