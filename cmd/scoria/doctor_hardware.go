package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver"
	"github.com/scoria-gpu/scoria/vk"
	work "github.com/scoria-gpu/scoria/workload"
)

// checkHardware looks for signs of a GPU that Vulkan does not list.
func (h host) checkHardware(manifests []manifest, devices []work.Candidate) (all []finding) {
	hasGPU := slices.ContainsFunc(devices, func(d work.Candidate) bool { return d.Type != vk.Software })
	if !slices.ContainsFunc(devices, func(d work.Candidate) bool { return isNVIDIA(d.Name + d.Driver) }) {
		all = h.checkNVIDIA(manifests)
	}
	if !hasGPU && h.deviceFolder != "" {
		all = append(all, h.checkRenderNodes()...)
	}
	// There is another GPU to work on, or the user has picked a driver that works.
	if hasGPU || h.override != "" && len(devices) > 0 {
		for i := range all {
			all[i].Verdict = warned
		}
	}
	return all
}

func isNVIDIA(name string) bool { return strings.Contains(strings.ToLower(name), "nvidia") }

func (h host) findLibrary(names ...string) string {
	for _, name := range names {
		for _, folder := range h.libraryFolders {
			if path := filepath.Join(folder, name); exists(path) {
				return path
			}
		}
	}
	return ""
}

// checkNVIDIA explains why there is no NVIDIA device, if there are signs that there should be one.
func (h host) checkNVIDIA(manifests []manifest) []finding {
	const dependencies = "install libegl1 and libxext6 (Debian, Ubuntu) or libglvnd-egl and libXext (Fedora), which the driver needs even with no display"
	found := func(detail, remedy string) []finding { return []finding{{failed, "nvidia", detail, remedy}} }
	library := h.findLibrary("libGLX_nvidia.so.0", "libEGL_nvidia.so.0")
	if library == "" {
		if h.deviceFolder == "" || !exists(filepath.Join(h.deviceFolder, "nvidiactl")) {
			return nil
		}
		return found("there is an NVIDIA GPU, but not the Vulkan library of its driver, libGLX_nvidia.so.0",
			"start the container with NVIDIA_DRIVER_CAPABILITIES=all; outside one, install the driver's graphics libraries, such as libnvidia-gl-VERSION")
	}
	if err := driver.CheckDriver(library); err != nil {
		return found(fmt.Sprintf("%s does not load: %v", library, err), dependencies)
	}
	if !slices.ContainsFunc(manifests, func(m manifest) bool { return m.err == nil && isNVIDIA(filepath.Base(m.library)) }) {
		return found("the driver "+library+" is there, but no manifest that the loader reads names it", manifestRemedy(library))
	}
	return found("the driver loads, but finds no GPU", "check that nvidia-smi lists one; if it does, "+dependencies+
		", and set __EGL_VENDOR_LIBRARY_FILENAMES to its 10_nvidia.json if that is not in /usr/share/glvnd/egl_vendor.d")
}

// manifestRemedy prefers a manifest that came with the library, in a folder that the loader does not read.
func manifestRemedy(library string) string {
	if beside := filepath.Join(filepath.Dir(library), "../share/vulkan/icd.d/nvidia_icd.json"); exists(beside) {
		return "export VK_DRIVER_FILES=" + beside
	}
	return fmt.Sprintf(`echo '{"file_format_version":"1.0.0","ICD":{"library_path":%q,"api_version":"1.3.0"}}' > nvidia_icd.json`+
		` && export VK_DRIVER_FILES=$PWD/nvidia_icd.json`, library)
}

// checkRenderNodes finds the AMD and Intel GPUs that this user may not open.
func (h host) checkRenderNodes() (all []finding) {
	nodes, _ := filepath.Glob(filepath.Join(h.deviceFolder, "dri", "renderD*"))
	for _, node := range nodes {
		file, err := os.OpenFile(node, os.O_RDWR, 0)
		if err == nil {
			_ = file.Close()
		} else if errors.Is(err, fs.ErrPermission) {
			all = append(all, finding{failed, "access", err.Error(), "join the group that owns it, usually render, and log in again; a container needs --device /dev/dri and --group-add"})
		}
	}
	return all
}
