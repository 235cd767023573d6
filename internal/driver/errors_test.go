package driver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

func requireNothingOpens(t *testing.T, want error, remedy string) {
	t.Helper()
	_, listing := Devices()
	_, _, opening := Open(hal.Config{})
	_, _, validating := Open(hal.Config{OnMessage: validation(t)})
	for _, err := range []error{listing, opening, validating} {
		require.ErrorIs(t, err, want)
		require.ErrorContains(t, err, remedy)
	}
}

func TestNoLoader(t *testing.T) {
	useLoader(t, nil, errors.New("no such library"))
	requireNothingOpens(t, ErrNoLoader, remedyFor(runtime.GOOS).loader)
	requireNothingOpens(t, ErrNoLoader, "no such library")

	useLoader(t, new(vulkan.Loader), nil) // Vulkan 1.0 cannot tell its version
	requireNothingOpens(t, ErrNoLoader, "older than Vulkan 1.2")
}

// The loader reads the C environment, which a Go program without cgo cannot change.
func TestNoDriver(t *testing.T) {
	const marker = "SCORIA_TEST_NO_DRIVER"
	if os.Getenv(marker) != "" {
		requireNothingOpens(t, ErrNoDriver, remedyFor(runtime.GOOS).driver)
		return
	}
	nowhere := filepath.Join(t.TempDir(), "missing.json")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNoDriver$")
	child.Env = append(os.Environ(), marker+"=1", "VK_ICD_FILENAMES="+nowhere, "VK_DRIVER_FILES="+nowhere)
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestNoDevice(t *testing.T) {
	layout := simulate.NVIDIA()
	layout.Type = vulkan.PhysicalDeviceTypeCPU
	_, _, err := Open(hal.Config{RefuseSoftware: true, OnMessage: validation(t), Layer: simulate.New(layout, failOn(t))})
	require.ErrorIs(t, err, ErrNoDevice)
	assert.ErrorContains(t, err, remedyFor(runtime.GOOS).driver)
}

func TestRemediesNameWhatToInstall(t *testing.T) {
	for system, want := range map[string]remedy{
		"linux":   {"libvulkan1", "mesa-vulkan-drivers"},
		"darwin":  {"brew install vulkan-loader", "brew install molten-vk"},
		"windows": {"vulkan-1.dll", "graphics driver"},
	} {
		assert.Contains(t, remedyFor(system).loader, want.loader)
		assert.Contains(t, remedyFor(system).driver, want.driver)
	}
}

func TestEveryFailureIsOfOneKind(t *testing.T) {
	kinds := map[vulkan.Result]error{
		vulkan.ErrorDeviceLost: ErrDeviceLost, vulkan.ErrorOutOfHostMemory: ErrOutOfMemory, vulkan.ErrorOutOfPoolMemory: ErrOutOfMemory,
		vulkan.ErrorMemoryMapFailed: ErrOutOfMemory, vulkan.ErrorUnknown: ErrDriverFailed, -12345: ErrDriverFailed,
	}
	for result, want := range kinds {
		err := check("vkSomething", result)
		assert.ErrorContains(t, err, "vk: vkSomething: ")
		for _, kind := range kinds {
			assert.Equal(t, errors.Is(want, kind), errors.Is(err, kind), "%v as %v", result, kind)
		}
	}
}

func TestALoadErrorSurvivesAChangeOfThread(t *testing.T) {
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			library := fmt.Sprintf("libscoria-absent-%d.so", i)
			for range 500 {
				if !assert.ErrorContains(t, vulkan.CheckDriver(library), library) {
					return
				}
			}
		})
	}
	all.Wait()
}

func TestCheckDriverNamesWhatDoesNotLoad(t *testing.T) {
	assert.ErrorContains(t, CheckDriver("libscoria-absent.so"), "libscoria-absent.so")
	for _, name := range []string{"", "libc.so.6\x00"} {
		assert.ErrorContains(t, CheckDriver(name), "empty or has a zero byte")
	}
}
