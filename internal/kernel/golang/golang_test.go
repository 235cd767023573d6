package golang

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/goprograms"
	"github.com/scoria-gpu/scoria/internal/testing/share"
)

// What kernels compute is tested in tests/internal/gokernels, and the files that are written in cmd/scoria.

func needGo(t *testing.T) {
	share.To(t, share.SwiftShader) // it needs no driver
	goprograms.Need(t, "../../..")
}

func TestRefusalsSayWhereWhyAndWhatInstead(t *testing.T) {
	needGo(t)
	source, err := os.ReadFile("testdata/refused/refused.go")
	require.NoError(t, err)
	files, _, err := Generate(t.Context(), "testdata/refused", nil)
	require.Error(t, err)
	assert.Empty(t, files)
	messages := strings.Split(err.Error(), "\n")
	for i, line := range strings.Split(string(source), "\n") {
		_, want, isRefused := strings.Cut(line, "// want ")
		at := slices.IndexFunc(messages, func(m string) bool { return strings.HasPrefix(m, fmt.Sprintf("refused.go:%d:", i+1)) })
		if isRefused && assert.GreaterOrEqual(t, at, 0, "line %d is not refused: %s", i+1, line) {
			assert.Contains(t, messages[at], want)
			assert.Regexp(t, `^refused\.go:\d+:\d+: .+; .+$`, messages[at])
			messages = slices.Delete(messages, at, at+1)
		}
	}
	assert.Empty(t, messages)
}

func TestTheCommittedKernelsAreWhatGenGives(t *testing.T) {
	needGo(t)
	files, kernels, err := Generate(t.Context(), "../../..", nil, "./examples/gokernel", "./tests/internal/gokernels")
	require.NoError(t, err)
	require.Len(t, files, kernels+2)
	for _, f := range files {
		committed, _ := os.ReadFile(f.Path)
		assert.True(t, slices.Equal(f.Contents, committed), "%s is stale: run go generate", f.Path)
	}
}

func TestAUsersProgramLinksNoCompiler(t *testing.T) {
	needGo(t)
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../../examples/gokernel").Output()
	require.NoError(t, err)
	require.Contains(t, string(linked), gpuPath+"\n")
	assert.NotRegexp(t, `(?m)^(go/|golang.org/x/tools|.*/golang$)`, string(linked))
}
