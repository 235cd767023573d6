package tests

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestEveryVulkanRuleNamesTestsThatExist(t *testing.T) {
	defined, definition, module := map[string]bool{}, regexp.MustCompile(`(?m)^func (Test\w+)\(`), os.DirFS("..")
	require.NoError(t, fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(module, name)
		for _, match := range definition.FindAllSubmatch(source, -1) {
			defined[string(match[1])] = true
		}
		return err
	}))
	page, err := fs.ReadFile(module, "docs/vulkan-rules.md")
	require.NoError(t, err)
	rules, mention := 0, regexp.MustCompile(`\bTest[A-Z]\w+`)
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, "| ") || strings.HasPrefix(line, "| Rule ") {
			continue
		}
		rules++
		names := mention.FindAllString(line, -1)
		assert.NotEmpty(t, names, line)
		for _, name := range names {
			assert.True(t, defined[name], "there is no %s", name)
		}
	}
	assert.Positive(t, rules)
}

// Flushing or invalidating an atom that two buffers share would overwrite one's newest bytes with stale ones.
func TestNeighboursInNonCoherentMemoryShareNoAtom(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	var neighbours [2]*memory.Pinned
	for i := range neighbours {
		pinned, err := r.Memory().NewPinned(4)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, pinned.Close()) })
		neighbours[i] = pinned
	}
	hosts, devices := neighbours[0], neighbours[1]
	word, err := hosts.Bytes(t.Context())
	require.NoError(t, err)
	word[0] = 7
	require.NoError(t, r.Mix(testkernels.MixParams{Add: 9}, devices, devices))
	r.Holds(devices, []uint32{9})
	require.NoError(t, r.Mix(testkernels.MixParams{Keep: 1, Scale: 1}, hosts, devices))
	r.Holds(devices, []uint32{16})
}

// Validation reports a fill that is not of whole words.
func TestFillsAreOfWholeWords(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	odd, got := r.New(7, memory.BufferOptions{}), []byte{9, 9, 9, 9, 9, 9, 9}
	require.NoError(t, odd.Write(t.Context(), 0, []byte{1}))
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { rec.Copy(odd.Range().Section(5, 1), odd.Range().Section(0, 1)) }))
	assert.Error(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { rec.Zero(odd.Range().Section(1, 4)) }))
	require.NoError(t, odd.Read(t.Context(), 0, got))
	assert.Equal(t, []byte{1, 0, 0, 0, 0, 1, 0}, got)
}

func TestBuiltInKernelsShuffleNoHalves(t *testing.T) {
	const headerWords, typeFloat, typeVector, firstShuffle, lastShuffle = 5, 22, 23, 345, 348
	paths, err := filepath.Glob("../internal/kernel/shaders/spirv/*.spv")
	require.NoError(t, err)
	shuffles := 0
	for _, path := range paths {
		code, err := os.ReadFile(path)
		require.NoError(t, err)
		var halves []uint32 // the ids of such types
		for words := units.Cast[uint32](code)[headerWords:]; len(words) > 0; words = words[words[0]>>16:] {
			switch op := words[0] & 0xffff; {
			case op == typeFloat && words[2] == 16, op == typeVector && slices.Contains(halves, words[2]):
				halves = append(halves, words[1])
			case op >= firstShuffle && op <= lastShuffle:
				shuffles++
				assert.NotContains(t, halves, words[1], path)
			}
		}
	}
	assert.Positive(t, shuffles)
}
