package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestAProductThatSpillsIsReplacedAndRemembered(t *testing.T) {
	if !share.LavapipeConda.IsCoveredHere() {
		t.Skip("runs on lavapipe-conda")
	}
	process := func(compiler *testrig.Compiler, folder string) (kernel string, compilations int64) {
		r := testrig.Open(t, compiler.Option, scoria.WithCacheDir(folder))
		x := ops.NewTensor(memory.Placeholder(4*40*40, memory.Activations, "x"), ops.F32, 40, 40)
		_, err := r.Record(func(rec *pipeline.Recorder) {
			rec.Zero(x)
			(*record.Recorder)(rec).StopFusing()
			kernel = catalog.Observe(rec, func() { ops.MatMul(rec, x, x) })[0].Taken
		})
		require.NoError(t, err)
		require.NoError(t, r.Close())
		return kernel, compiler.Compilations.Load()
	}
	usual, compilations := process(&testrig.Compiler{}, t.TempDir())
	assert.EqualValues(t, 1, compilations, "the kernel that was asked about is the one that is dispatched")

	folder := t.TempDir()
	next, compilations := process(&testrig.Compiler{Spills: 9, OnlyFirst: 1}, folder)
	assert.NotEqual(t, usual, next)
	assert.EqualValues(t, 2, compilations)

	again, compilations := process(&testrig.Compiler{}, folder)
	assert.Equal(t, next, again)
	assert.EqualValues(t, 1, compilations)
}
