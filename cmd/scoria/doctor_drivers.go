package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver"
)

// host is where a machine keeps its drivers.
type host struct {
	// override names the variable that replaces the loader's own search, if one is set.
	override string
	// manifestPaths are the files and folders that the loader reads.
	manifestPaths []string
	// libraryFolders and deviceFolder are empty except on Linux.
	libraryFolders []string
	deviceFolder   string
}

func thisHost() (h host) {
	if runtime.GOOS == "linux" {
		system, _ := filepath.Glob("/usr/lib/*-linux-gnu")
		h.libraryFolders = slices.Concat(listIn("LD_LIBRARY_PATH", ""), system, []string{"/usr/lib64", "/usr/lib", "/usr/local/nvidia/lib64"})
		h.deviceFolder = "/dev"
	}
	for _, variable := range []string{"VK_DRIVER_FILES", "VK_ICD_FILENAMES"} {
		if h.manifestPaths = listIn(variable, ""); len(h.manifestPaths) > 0 {
			h.override = variable
			return h
		}
	}
	if h.manifestPaths = listIn("VK_ADD_DRIVER_FILES", ""); runtime.GOOS == "windows" {
		return h // the rest are in the registry
	}
	home, _ := os.UserHomeDir()
	for _, root := range slices.Concat(
		listIn("XDG_CONFIG_HOME", filepath.Join(home, ".config")), listIn("XDG_CONFIG_DIRS", "/etc/xdg"), []string{"/etc", "/usr/local/etc", "/opt/homebrew/etc"},
		listIn("XDG_DATA_HOME", filepath.Join(home, ".local/share")), listIn("XDG_DATA_DIRS", "/usr/local/share:/usr/share"),
	) {
		if folder := filepath.Join(root, "vulkan/icd.d"); exists(folder) && !slices.Contains(h.manifestPaths, folder) {
			h.manifestPaths = append(h.manifestPaths, folder)
		}
	}
	return h
}

func listIn(variable, fallback string) []string {
	return slices.DeleteFunc(filepath.SplitList(cmp.Or(os.Getenv(variable), fallback)), func(path string) bool { return path == "" })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// manifest is a file that tells the loader of a driver's library. That is empty if the file is at fault.
type manifest struct {
	path, library string
	err           error
}

func (h host) manifests() (all []manifest) {
	for _, path := range h.manifestPaths {
		entries, err := os.ReadDir(path)
		if err != nil {
			all = append(all, readManifest(path))
		}
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".json") {
				all = append(all, readManifest(filepath.Join(path, entry.Name())))
			}
		}
	}
	return all
}

func readManifest(path string) manifest {
	var contents struct {
		ICD struct {
			Library string `json:"library_path"`
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return manifest{path: path, err: errors.Unwrap(err)}
	}
	if json.Unmarshal(text, &contents) != nil || contents.ICD.Library == "" {
		return manifest{path: path, err: errors.New("it is not JSON with an ICD.library_path")}
	}
	library := contents.ICD.Library
	// A bare name is for the system's search, and a relative path starts at the manifest.
	if !filepath.IsAbs(library) && filepath.Base(library) != library {
		folder, _ := filepath.Abs(filepath.Dir(path))
		library = filepath.Join(folder, library)
	}
	return manifest{path, library, driver.CheckDriver(library)}
}

// checkDrivers only warns of a broken driver if another loads: packages bring drivers for hardware that is not there.
func (h host) checkDrivers(manifests []manifest) (all []finding) {
	broken := failed
	if slices.ContainsFunc(manifests, func(m manifest) bool { return m.err == nil }) {
		broken = warned
	}
	for _, m := range manifests {
		f := finding{Verdict: broken, Subject: "driver", Detail: fmt.Sprintf("%s: %v", m.path, m.err)}
		switch {
		case m.err == nil:
			f.Verdict, f.Detail = passed, m.path+": "+m.library
		case strings.Contains(f.Detail, "wrong ELF class"):
			continue // it is for 32-bit programs
		case m.library != "":
			f.Remedy = "install the library that the error names, or reinstall the driver"
		case h.override != "":
			f.Remedy = "correct " + h.override + ", or unset it so that the loader searches for itself"
		default:
			f.Remedy = "reinstall the driver, or delete the file"
		}
		all = append(all, f)
	}
	if len(manifests) == 0 && h.override != "" {
		all = append(all, finding{failed, "driver", h.override + " names no manifest", "correct it, or unset it so that the loader searches for itself"})
	} else if len(manifests) == 0 && runtime.GOOS == "linux" {
		all = append(all, finding{Verdict: warned, Subject: "driver", Detail: "there is no manifest in any vulkan/icd.d that the loader reads"})
	}
	return all
}
