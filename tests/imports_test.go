package tests

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const modulePath = "github.com/scoria-gpu/scoria"

// importLayers lists folders from the top down. A folder includes what lies in it, and "." is the root package.
var importLayers = [][]string{
	{"tests", "tools"},
	{"internal/testing/testrig"},
	{"cmd", "examples", "bench", "gomlx", "beam"},
	{"internal/timing/benchmark"},
	{"matrix"},
	{"cluster", "models"},
	{"workload"},
	{"gpu", "ops", "window"},
	{"internal/kernel"},
	{"scoriatest"},
	{"."},
	{"internal/engine", "internal/timing/stopwatch"},
	{"pipeline"},
	{"internal/exec"},
	{"internal/kernel/expr"},
	{"internal/kernel/shaders", "internal/kernel/spirv"},
	{"internal/kernel/dtype", "internal/kernel/ir"},
	{"memory"},
	{"internal/mem"},
	{"vk"},
	{"internal/driver"},
	{"internal/files", "internal/testing"},
	{"internal/base"},
}

// sharedWithApplications lists the internal packages that an application may use: the kernels, and those that know nothing of devices.
var sharedWithApplications = []string{"internal/base", "internal/files", "internal/kernel", "internal/exec/watchdog"}

func isWithin(folder, parent string) bool { return strings.HasPrefix(folder+"/", parent+"/") }

// layerOf returns a package's depth and the nearest entry of importLayers that it lies in.
func layerOf(t *testing.T, folder string) (depth int, home string) {
	for at, layer := range importLayers {
		for _, parent := range layer {
			if isWithin(folder, parent) && len(parent) > len(home) {
				depth, home = at, parent
			}
		}
	}
	require.NotEmpty(t, home, "%s is in no layer: add it to importLayers", folder)
	return depth, home
}

// moduleImports maps each Go file that is no test, for any platform, to the module's folders that it imports.
func moduleImports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(".."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("..", name), nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			if imported, _ := strconv.Unquote(spec.Path.Value); isWithin(imported, modulePath) {
				all[name] = append(all[name], path.Join(".", strings.TrimPrefix(imported, modulePath)))
			}
		}
		return nil
	}))
	require.Contains(t, all["device.go"], "vk")
	return all
}

func TestImportsPointDown(t *testing.T) {
	for file, imports := range moduleImports(t) {
		depth, home := layerOf(t, path.Dir(file))
		for _, imported := range imports {
			importedDepth, importedHome := layerOf(t, imported)
			assert.True(t, importedDepth > depth || importedHome == home, "%s imports %s, which is not below it", file, imported)
		}
	}
}

func TestOnlyTheDriverLayerImportsTheBinding(t *testing.T) {
	for file, imports := range moduleImports(t) {
		if slices.Contains(imports, "internal/driver/vulkan") {
			assert.True(t, isWithin(path.Dir(file), "internal/driver") || isWithin(file, "internal/testing") || file == "vk/app.go", file)
		}
	}
}

func TestApplicationsUseOnlyThePublicAPI(t *testing.T) {
	for file, imports := range moduleImports(t) {
		if _, home := layerOf(t, path.Dir(file)); slices.Contains([]string{"cluster", "models", "examples"}, home) {
			for _, imported := range imports {
				isPublic := !slices.Contains(strings.Split(imported, "/"), "internal")
				assert.True(t, isPublic || slices.ContainsFunc(sharedWithApplications, func(shared string) bool { return isWithin(imported, shared) }) || isWithin(imported, home), "%s imports %s", file, imported)
			}
		}
	}
}

// A module of its own may be used with a later release of this one.
func TestTheAdaptersUseNothingInternal(t *testing.T) {
	all := moduleImports(t)
	require.Contains(t, all["gomlx/backend.go"], "memory")
	for file, imports := range all {
		if isWithin(file, "gomlx") || isWithin(file, "beam") {
			assert.NotContains(t, strings.Join(imports, " "), "internal", file)
		}
	}
}
