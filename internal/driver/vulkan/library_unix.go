//go:build (linux || darwin) && (amd64 || arm64)

package vulkan

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/ebitengine/purego"
)

func libraryNames() []string {
	if runtime.GOOS != "darwin" {
		return []string{"libvulkan.so.1", "libvulkan.so"}
	}
	// macOS searches neither Homebrew's folder nor the SDK's. MoltenVK also works with no loader.
	folders := []string{"", "/opt/homebrew/lib", "/usr/local/lib"}
	if sdk := os.Getenv("VULKAN_SDK"); sdk != "" {
		folders = append(folders, filepath.Join(sdk, "lib"))
	}
	var names []string
	for _, library := range []string{"libvulkan.1.dylib", "libMoltenVK.dylib"} {
		for _, folder := range folders {
			names = append(names, filepath.Join(folder, library))
		}
	}
	return names
}

func findSymbol(library, symbol string) (uintptr, error) {
	// Each thread has its own dlerror, which purego reads in a second call.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return 0, err
	}
	return purego.Dlsym(handle, symbol)
}
