package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const doctorChild = "SCORIA_TEST_DOCTOR"

// The loader is loaded once, and the system reads LD_LIBRARY_PATH at start, so each machine is a process.
func doctorWith(t *testing.T, variables ...string) (status int, report string) {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestDoctorOnBrokenMachines$")
	child.Env = slices.Concat(os.Environ(), []string{doctorChild + "=1"}, variables)
	out, _ := child.CombinedOutput()
	return child.ProcessState.ExitCode(), string(out)
}

func workingDriver(t *testing.T) manifest {
	manifests := thisHost().manifests()
	i := slices.IndexFunc(manifests, func(m manifest) bool { return m.err == nil && filepath.IsAbs(m.library) })
	if i < 0 {
		t.Skip("no manifest here has the path of its library")
	}
	return manifests[i]
}

func TestDoctorOnBrokenMachines(t *testing.T) {
	if os.Getenv(doctorChild) != "" {
		os.Exit(run(context.Background(), []string{"doctor", "one-step"}, os.Stdout, os.Stderr))
	}
	libraries := filepath.Dir(file(t, "libvulkan.so.1", "broken"))
	require.NoError(t, os.WriteFile(filepath.Join(libraries, "libvulkan.so"), nil, 0o644))
	orphan := file(t, "orphan.json", `{"file_format_version":"1.0.0","ICD":{"library_path":"./gone.so","api_version":"1.3.0"}}`)
	for variable, want := range map[string]string{
		"LD_LIBRARY_PATH=" + libraries:                 `FAIL  loader +no Vulkan loader.*\n +remedy +install libvulkan1.*\n.*driver`,
		"VK_DRIVER_FILES=" + t.TempDir():               `(?s)FAIL  driver +VK_DRIVER_FILES names no manifest.*no Vulkan driver\n +remedy +install mesa`,
		"VK_DRIVER_FILES=" + orphan + "x":              `FAIL  driver .*no such file.*\n +remedy +correct VK_DRIVER_FILES`,
		"VK_DRIVER_FILES=" + file(t, "junk.json", "{"): `FAIL  driver .*not JSON`,
		"VK_DRIVER_FILES=" + orphan:                    `FAIL  driver .*/gone.so.*\n +remedy +install the library`,
		"SCORIA_DEVICE=no such device":                 `FAIL  self-test .*\n +remedy +name one of the devices`,
	} {
		status, report := doctorWith(t, variable)
		assert.Equal(t, 1, status, report)
		assert.Regexp(t, want, report)
	}
}

// This machine's driver stands in for NVIDIA's, under its name.
func TestDoctorMendsAnNVIDIAContainerWithoutAManifest(t *testing.T) {
	libraries, empty := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(workingDriver(t).library, filepath.Join(libraries, "libGLX_nvidia.so.0")))
	search := "LD_LIBRARY_PATH=" + libraries + ":" + filepath.Dir(workingDriver(t).library)
	status, report := doctorWith(t, search, "VK_DRIVER_FILES="+empty)
	assert.Equal(t, 1, status)
	remedy := regexp.MustCompile(`FAIL  nvidia .*no manifest.*\n +remedy +echo '(.*)' > nvidia_icd.json`).FindStringSubmatch(report)
	require.NotNil(t, remedy, report)

	status, report = doctorWith(t, search, "VK_DRIVER_FILES="+file(t, "nvidia_icd.json", remedy[1]))
	assert.Zero(t, status, report)
	assert.Contains(t, report, "1 of 1 give the right answer")
}

func TestDoctorExplainsOtherNVIDIAContainers(t *testing.T) {
	root := t.TempDir()
	h := host{libraryFolders: []string{filepath.Join(root, "lib64")}, deviceFolder: root}
	create := func(name string) string {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, nil, 0o644))
		return path
	}
	remedy := func() string {
		findings := h.checkHardware(nil, nil)
		require.Len(t, findings, 1)
		assert.Equal(t, failed, findings[0].Verdict)
		return findings[0].Remedy
	}
	assert.Empty(t, h.checkHardware(nil, nil))
	create("nvidiactl")
	assert.Contains(t, remedy(), "NVIDIA_DRIVER_CAPABILITIES=all")
	broken := create("lib64/libEGL_nvidia.so.0")
	assert.Contains(t, remedy(), "libxext6")
	stray := create("share/vulkan/icd.d/nvidia_icd.json")
	assert.Equal(t, stray, strings.TrimPrefix(manifestRemedy(broken), "export VK_DRIVER_FILES="))
}
