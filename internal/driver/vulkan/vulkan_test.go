package vulkan

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

// fact is a C expression and the value that the binding gives it.
type fact struct {
	c     string
	value int64
}

func compileFacts(t *testing.T, facts []fact) (string, error) {
	t.Helper()
	include := os.Getenv("SCORIA_VULKAN_INCLUDE")
	if include == "" {
		t.Skip("SCORIA_VULKAN_INCLUDE names no folder of Vulkan headers as new as the binding; .ci/run sets it")
	}
	var source strings.Builder
	source.WriteString("#include <stddef.h>\n#include <vulkan/vulkan_core.h>\n")
	for _, f := range facts {
		fmt.Fprintf(&source, "_Static_assert(%s == %d, %[1]q);\n", f.c, f.value)
	}
	compiler := exec.Command("cc", "-fsyntax-only", "-I", include, "-xc", "-")
	compiler.Stdin = strings.NewReader(source.String())
	output, err := compiler.CombinedOutput()
	return string(output), err
}

func TestLayoutMatchesTheCHeaders(t *testing.T) {
	output, err := compileFacts(t, layoutFacts)
	require.NoError(t, err, output)

	output, err = compileFacts(t, []fact{{"sizeof(VkBufferCopy)", 20}})
	require.Error(t, err, "a wrong size must not pass")
	require.Contains(t, output, "VkBufferCopy")
}

func TestChainAndFind(t *testing.T) {
	var head unsafe.Pointer
	first := Chain(&head, SemaphoreTypeCreateInfo{InitialValue: 7})
	Chain(&head, TimelineSemaphoreSubmitInfo{})
	require.Same(t, first, Find[SemaphoreTypeCreateInfo](head))
	require.Nil(t, Find[SubmitInfo](head))
}

func TestLoadNamesTheMissingLibrary(t *testing.T) {
	_, err := Load("libscoria-absent.so", "libscoria-absent-too.so")
	require.Error(t, err)
	require.NotContains(t, err.Error(), "too")
}

func TestUnderValidationNoCallOverlapsTheEndOfADevice(t *testing.T) {
	var othersMayRun, devicesMayEnd bool
	driver := newCallback(func() uintptr {
		if othersMayRun = gate.TryRLock(); othersMayRun {
			gate.RUnlock()
		}
		if devicesMayEnd = gate.TryLock(); devicesMayEnd {
			gate.Unlock()
		}
		return 0
	})
	var calls DeviceCalls
	calls.load(func(string) uintptr { return driver })
	_, stop := Listen(func(string) {})
	defer stop()

	calls.DeviceWaitIdle(0)
	require.True(t, othersMayRun && !devicesMayEnd)
	calls.DestroyDevice(0, nil)
	require.False(t, othersMayRun)
}
