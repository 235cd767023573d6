package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/goprograms"
	"github.com/scoria-gpu/scoria/internal/testing/share"
)

// Its names are those that the wrappers would otherwise take, and it uses a wrapper before there is one.
const userKernel = `package user

import g "github.com/scoria-gpu/scoria/gpu"

var context, pipeline, _ = 1, 2, Twice.Run

//scoria:kernel
func twice(_ g.Thread, ctx, scoria, _ int32, t []int32) { t[0] = 2 * ctx }
`

func TestGenKeepsTheGeneratedFilesInStep(t *testing.T) {
	share.To(t, share.SwiftShader) // it needs no driver
	goprograms.Need(t, "../..")
	folder := t.TempDir()
	require.NoError(t, goprograms.WriteModule(folder, "../..", nil))
	t.Chdir(folder)
	gen := func(source string, wantStatus int, args ...string) (stderr string) {
		t.Helper()
		require.NoError(t, os.WriteFile("user.go", []byte(source), 0o644))
		status, _, stderr := execute(t.Context(), append([]string{"gen"}, args...)...)
		require.Equal(t, wantStatus, status, stderr)
		return stderr
	}
	generated := func() []string {
		all, _ := filepath.Glob("*_gen.*")
		return all
	}

	gen(userKernel, 0)
	assert.Equal(t, []string{"scoria_gen.go", "twice_gen.spv"}, generated())
	output, err := exec.CommandContext(t.Context(), "go", "build").CombinedOutput()
	require.NoError(t, err, "%s", output)
	module := contents(t, "twice_gen.spv")

	gen("\ufeff"+strings.ReplaceAll(userKernel, "\n", "\r\n"), 0, "--check")
	assert.Contains(t, gen(strings.Replace(userKernel, "2 * ctx", "3 * ctx", 1), 1, "--check"), "twice_gen.spv")
	assert.Contains(t, gen(strings.Replace(userKernel, "2 * ctx", "*new(int32)", 1), 1), "user.go:8:67: new needs allocation")
	assert.Equal(t, module, contents(t, "twice_gen.spv"))

	assert.Contains(t, gen("package user", 0), "no function there is marked")
	assert.Empty(t, generated())
}
