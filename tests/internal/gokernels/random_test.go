package gokernels

import (
	"cmp"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/golang"
	"github.com/scoria-gpu/scoria/internal/testing/goprograms"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
)

// The validation layer runs spirv-val on each module. SCORIA_TEST_KEEP names a folder in which to keep the programs.
func TestRandomProgramsAgreeWithTheGoCompiler(t *testing.T) {
	if goprograms.Need(t, "../../.."); testing.Short() {
		t.Skip("it takes some seconds")
	}
	folder := cmp.Or(os.Getenv("SCORIA_TEST_KEEP"), t.TempDir())
	require.NoError(t, goprograms.WriteModule(folder, "../../..", goprograms.Random(seed.Of(t), soak.Pick(8, 200))))
	files, _, err := golang.Generate(t.Context(), folder, nil)
	require.NoError(t, err)
	for _, f := range files {
		require.NoError(t, os.WriteFile(f.Path, f.Contents, 0o666))
	}
	output, err := exec.CommandContext(t.Context(), "go", "test", "-C", folder, "-count=1", "-vet=off", "-v", "-timeout=1h").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: Test/kernel7")
}
