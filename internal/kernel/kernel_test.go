package kernel

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
)

func TestEveryRowHasAModuleAndANameOfItsOwn(t *testing.T) {
	names, generated := map[string]bool{}, []string{"element", "curve", "transpose", "reduce", "scan", "scatter_add"}
	for _, f := range Families() {
		for _, k := range f.Kernels {
			assert.Equal(t, slices.Contains(generated, f.Name), k.Specialized().SPIRV == nil, "%v", k)
			assert.False(t, names[k.String()], "%v is there twice", k)
			names[k.String()] = true
		}
	}
}

func standsForAKernel(t *testing.T, family, name string) {
	f, err := Named(family)
	require.NoError(t, err)
	assert.True(t, f.Has(name), "no kernel of %s is named %s: keep its row, or put the name in Formerly of the row that replaces it", family, name)
}

func TestChoicesSavedWithAReleaseStillNameKernels(t *testing.T) {
	text, err := os.ReadFile("testdata/released.txt")
	require.NoError(t, err)
	require.NotEmpty(t, text)
	for line := range strings.Lines(string(text)) {
		standsForAKernel(t, strings.Fields(line)[0], strings.Fields(line)[1])
	}
}

func TestCommittedWinnersNameKernels(t *testing.T) {
	text, err := os.ReadFile("catalog/winners.json")
	require.NoError(t, err)
	var all catalog.Winners
	require.NoError(t, json.Unmarshal(text, &all))
	require.Equal(t, 1, all.Version)
	for _, winners := range all.Architectures {
		for key, name := range winners {
			standsForAKernel(t, strings.Split(key, "/")[1], name)
		}
	}
}

// Some kernels are in no family, so this looks for each name in all of the module's code.
func TestEveryModuleIsUsed(t *testing.T) {
	var code strings.Builder
	module := os.DirFS("../..")
	require.NoError(t, fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			text, err := fs.ReadFile(module, path)
			code.Write(text)
			return err
		}
		return nil
	}))
	files, err := fs.Glob(module, "internal/kernel/shaders/spirv/*.spv")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".spv")
		assert.True(t, strings.Contains(code.String(), strconv.Quote(name)), "nothing loads %s", file)
	}
}
