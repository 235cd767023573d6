package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// card is a device that has only a description and choices.
type card struct {
	architecture string
	chosen       map[string]string
}

func (c *card) Info() vk.Info {
	return vk.Info{Type: vk.Discrete, Architecture: c.architecture, Limits: vk.Limits{Invocations: 256, WorkgroupSize: [3]int{256}}}
}
func (c *card) Chosen(key string) string            { return c.chosen[key] }
func (*card) Load(pipeline.Shader) *pipeline.Kernel { return nil }

func flat(invocations int, needs Ability) Variant[Flat] {
	return Variant[Flat]{Shader: "k", Needs: needs, Tile: Flat{invocations}}
}

func TestChoicesOverruleEachOtherInOrder(t *testing.T) {
	family := NewFamily("f", []Variant[Flat]{
		flat(512, 0), flat(256, IntegerDot), flat(128, 0), flat(64, 0), flat(32, 0), flat(16, 0),
		{Shader: "k", Only: CPU, Tile: Flat{8}, Formerly: "old/1 old/2"},
	})
	committed := winners
	t.Cleanup(func() { winners = committed })
	winners = func() map[string]map[string]string { return map[string]map[string]string{"known": {"ops/f/c": "k/32"}} }

	device := &card{chosen: map[string]string{}}
	taken := func() string {
		v, found := family.Find(device, Job[Flat]{Class: "c", Cost: func(v Variant[Flat]) (int64, bool) {
			return int64(v.Tile.Invocations), v.Tile.Invocations != 16 && v.Tile.Invocations != 32 || device.architecture != ""
		}})
		require.True(t, found)
		return v.String()
	}
	assert.Equal(t, "k/64", taken(), "the cheapest that can, runs here and suits a GPU")
	device.architecture = "known"
	assert.Equal(t, "k/32", taken())
	device.chosen["ops/f/c"] = "old/2"
	assert.Equal(t, "k/8", taken(), "a saved choice follows a kernel to its successor")
	device.chosen["ops/f/"] = "k/128"
	assert.Equal(t, "k/128", taken())
	device.chosen["ops/f/"] = "k/512"
	assert.Equal(t, []Choice{{"f", "c", "k/8", []string{"k/8", "k/16", "k/32", "k/64", "k/128"}}}, Observe(device, func() { taken() }),
		"what cannot run is passed over, even if forced")
}

func TestKernelsThatSpillArePassedOver(t *testing.T) {
	ranked := []Variant[Flat]{flat(1, CooperativeMatrix), flat(2, 0), flat(3, CooperativeMatrix), flat(4, CooperativeMatrix), flat(5, CooperativeMatrix), flat(6, CooperativeMatrix)}
	for name, c := range map[string]struct {
		spills   [7]int // by the size of the workgroup
		compiled []int
		taken    int
	}{
		"none spills":      {[7]int{}, []int{1}, 1},
		"the first spills": {[7]int{1: 9}, []int{1, 3}, 3},
		"all spill":        {[7]int{1: 9, 3: 8, 4: 5, 5: 5}, []int{1, 3, 4, 5}, 4},
	} {
		var compiled []int
		taken := leastSpilling(ranked, func(v Variant[Flat]) int {
			compiled = append(compiled, v.Tile.Invocations)
			return c.spills[v.Tile.Invocations]
		})
		assert.Equal(t, c.compiled, compiled, name)
		assert.Equal(t, c.taken, taken.Tile.Invocations, name)
	}
}
