package standin_test

import (
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// card is a simulated one that keeps its complaints.
type card struct {
	*testrig.Rig
	t       *testing.T
	mu      sync.Mutex
	misuses []string
}

// openCard fails the test in the end for each complaint that it has not taken.
func openCard(t *testing.T, name string) *card {
	if !share.LavapipeConda.InUse() {
		t.Skip("runs on", share.LavapipeConda)
	}
	c := &card{t: t}
	t.Cleanup(func() { require.Empty(t, c.takeMisuses()) })
	c.Rig = testrig.Open(t, c.simulating(name))
	return c
}

func (c *card) simulating(name string) func(*engine.Config) {
	return func(s *engine.Config) {
		simulate.New(simulate.Cards()[name], func(misuse string) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.misuses = append(c.misuses, misuse)
		}).Install(&s.Driver)
	}
}

func (c *card) takeMisuses() (all []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	all, c.misuses = c.misuses, nil
	return all
}

// run gives one workgroup some words, and returns those that it wrote over zeroes.
func (c *card) run(name string, subgroupSize int, input []uint32, outputWords int, constants ...uint32) ([]uint32, error) {
	code, err := os.ReadFile("testdata/" + name + ".spv")
	require.NoError(c.t, err)
	shader := pipeline.Shader{Name: name, SPIRV: code, SubgroupSize: subgroupSize, Constants: map[uint32]uint32{}}
	for id, value := range constants {
		shader.Constants[uint32(id)] = value
	}
	output := make([]uint32, outputWords)
	in, out := c.From(input, memory.State), c.From(output, memory.State)
	if err := c.Do(c.t.Context(), func(r *pipeline.Recorder) { r.Dispatch(r.Load(shader), pipeline.Groups(1, 1, 1), nil, in, out) }); err != nil {
		return nil, err
	}
	return output, out.Read(c.t.Context(), 0, units.Cast[byte](output))
}
