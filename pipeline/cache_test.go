package pipeline_test

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// cacheSpy notes what reaches the driver.
type cacheSpy struct {
	mu       sync.Mutex
	loaded   []int // bytes
	compiled []vulkan.PipelineCache
}

var _ hal.Layer = (*cacheSpy)(nil)

func (*cacheSpy) WrapInstance(*vulkan.InstanceCalls) {}

func (s *cacheSpy) WrapDevice(calls *vulkan.DeviceCalls) {
	driver := *calls
	calls.CreatePipelineCache = func(d vulkan.Device, info *vulkan.PipelineCacheCreateInfo, a unsafe.Pointer, cache *vulkan.PipelineCache) vulkan.Result {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.loaded = append(s.loaded, int(info.InitialDataSize))
		return driver.CreatePipelineCache(d, info, a, cache)
	}
	calls.CreateComputePipelines = func(d vulkan.Device, cache vulkan.PipelineCache, n uint32, info *vulkan.ComputePipelineCreateInfo, a unsafe.Pointer, p *vulkan.Pipeline) vulkan.Result {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.compiled = append(s.compiled, cache)
		return driver.CreateComputePipelines(d, cache, n, info, a, p)
	}
}

// computeWith opens a device, asks for one kernel from several goroutines at once, and closes it.
func computeWith(t *testing.T, option scoria.Option) *cacheSpy {
	spy := new(cacheSpy)
	r := testrig.Open(t, option, func(s *engine.Config) { s.Driver.Layer = spy })
	assert.Empty(t, spy.compiled, "Open compiles nothing")
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			p, err := r.Record(func(rec *pipeline.Recorder) { triple(rec, 1) })
			if got := []uint32{0}; assert.NoError(t, err) && assert.NoError(t, p.Run(t.Context(), given.With([]uint32{2}), returned.Into(got))) {
				assert.Equal(t, []uint32{7}, got)
			}
		})
	}
	callers.Wait()
	assert.Len(t, spy.compiled, 1)
	assert.NoError(t, r.Close())
	return spy
}

func cacheFile(t *testing.T, dir string) string {
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	return files[0]
}

func TestTheCacheIsReadBackAndDamageNeverReachesTheDriver(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("SCORIA_CACHE_DIR", dir)
	onByDefault := scoria.WithCacheDir("")
	assert.NotZero(t, computeWith(t, onByDefault).compiled[0])
	assert.Positive(t, computeWith(t, onByDefault).loaded[0])

	path := cacheFile(t, dir)
	good, err := os.ReadFile(path)
	require.NoError(t, err)
	flipped := slices.Clone(good)
	flipped[len(flipped)-1] ^= 1
	for name, damaged := range map[string][]byte{"truncated": good[:len(good)-1], "flipped": flipped, "foreign": []byte("hello"), "empty": nil} {
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		assert.Zero(t, computeWith(t, onByDefault).loaded[0], name)
	}
	assert.Positive(t, computeWith(t, onByDefault).loaded[0], "it was rebuilt")

	require.NoError(t, os.Remove(path))
	assert.Empty(t, computeWith(t, scoria.WithoutCache()).loaded)
	assert.NoFileExists(t, path)
}

func TestAFolderThatCannotBeWrittenCostsNothing(t *testing.T) {
	dir := t.TempDir()
	file, readOnly := filepath.Join(dir, "file"), filepath.Join(dir, "read-only")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.NoError(t, os.Mkdir(readOnly, 0o500))
	computeWith(t, scoria.WithCacheDir(readOnly))
	computeWith(t, scoria.WithCacheDir(filepath.Join(file, "below"))) // this stops root too
}

func TestTwoDevicesMayWriteOneCache(t *testing.T) {
	dir := t.TempDir()
	var devices sync.WaitGroup
	for range 2 {
		devices.Go(func() { computeWith(t, scoria.WithCacheDir(dir)) })
	}
	devices.Wait()
	cacheFile(t, dir)
	assert.Positive(t, computeWith(t, scoria.WithCacheDir(dir)).loaded[0])
}

func TestChoicesAreMergedAndKept(t *testing.T) {
	cache := scoria.WithCacheDir(t.TempDir())
	first, second := testrig.Open(t, cache).Runtime(), testrig.Open(t, cache).Runtime()
	first.Choose("a", "1")
	first.Choose("b", "2")
	second.Choose("b", "")
	second.Choose("c", "3")
	for _, rt := range []*pipeline.Runtime{first, second} {
		path, err := rt.SaveChoices()
		require.NoError(t, err)
		assert.FileExists(t, path)
	}
	testrig.Open(t, cache).Program(func(rec *pipeline.Recorder) {
		assert.Equal(t, []string{"1", "", "3"}, []string{rec.Chosen("a"), rec.Chosen("b"), rec.Chosen("c")})
	})
	_, err := testrig.Open(t).Runtime().SaveChoices()
	assert.ErrorContains(t, err, "the disk cache is off")
}

func TestFailuresOfTheCacheCostNoAnswer(t *testing.T) {
	cache := scoria.WithCacheDir(t.TempDir())
	computeWith(t, cache)
	for _, failing := range []string{"vkCreatePipelineCache", "vkMergePipelineCaches", "vkGetPipelineCacheData"} {
		var hit atomic.Bool
		r := testrig.Open(t, cache, scoriatest.Simulate(t, scoriatest.NVIDIA), func(s *engine.Config) {
			s.Driver.Layer.(*simulate.Layer).FailCalls(func(call string) vulkan.Result {
				if call == failing && !hit.Swap(true) {
					return vulkan.ErrorOutOfHostMemory
				}
				return vulkan.Success
			})
		})
		request(t, prepare(t, r, tripleAt, options{}), 1, 2)
		require.NoError(t, r.Close())
		require.True(t, hit.Load(), failing)
	}
	require.Positive(t, computeWith(t, cache).loaded[0], "the file is still good")
}
