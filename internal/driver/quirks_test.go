package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

func TestQuirks(t *testing.T) {
	const intelMesa, intelWindows = vulkan.DriverIDIntelOpenSourceMesa, vulkan.DriverIDIntelProprietaryWindows
	for name, c := range map[string]struct {
		adapter
		slowMatrices, brokenSubgroups, noImport, noAttention, oneQueue, noFilling bool
		loops                                                                     int
	}{
		"NVIDIA":                 {adapter: adapter{driver: vulkan.DriverIDNvidiaProprietary}},
		"Turing":                 {adapter: adapter{driver: vulkan.DriverIDNvidiaProprietary, warpsInCore: 32}, noAttention: true},
		"DG1":                    {adapter: adapter{vendor: vendorIntel, driver: intelMesa, Info: Info{Name: "Iris(R) Xe MAX Graphics (DG1)"}}, slowMatrices: true, oneQueue: true},
		"RADV":                   {adapter: adapter{vendor: vendorAMD, driver: vulkan.DriverIDMesaRadv}},
		"RDNA2 on AMD's driver":  {adapter: adapter{vendor: vendorAMD, driver: vulkan.DriverIDAMDProprietary}, slowMatrices: true},
		"RDNA3 on AMD's driver":  {adapter: adapter{vendor: vendorAMD, driver: vulkan.DriverIDAMDOpenSource, mixedDotProduct: true}},
		"AMD on MoltenVK":        {adapter: adapter{vendor: vendorAMD, driver: vulkan.DriverIDMoltenvk}, brokenSubgroups: true, noImport: true},
		"Apple on MoltenVK":      {adapter: adapter{driver: vulkan.DriverIDMoltenvk}, noImport: true},
		"Arc A770":               {adapter: adapter{vendor: vendorIntel, driver: intelWindows, minSubgroup: 8}, slowMatrices: true},
		"Xe2":                    {adapter: adapter{vendor: vendorIntel, driver: intelMesa, minSubgroup: 16}},
		"integrated Xe, Windows": {adapter: adapter{vendor: vendorIntel, driver: intelWindows, minSubgroup: 8, Info: Info{Type: Integrated}}},
		"Adreno":                 {adapter: adapter{vendor: vendorQualcomm}, slowMatrices: true},
		"Turnip":                 {adapter: adapter{vendor: vendorQualcomm, driver: vulkan.DriverIDMesaTurnip}, slowMatrices: true, noFilling: true},
		"lavapipe":               {adapter: adapter{driver: vulkan.DriverIDMesaLlvmpipe, Info: Info{Limits: Limits{SubgroupSize: 8}}}, loops: 65535},
		"lavapipe at 512 bits":   {adapter: adapter{vendor: vendorMesa, driver: vulkan.DriverIDMesaLlvmpipe, Info: Info{Limits: Limits{SubgroupSize: 16}}}, slowMatrices: true, loops: 65535},
	} {
		c.Features = Features{SubgroupArithmetic: true, TransferQueue: true, MatrixShapes: []MatrixShape{{16, 16, 16}}}
		c.Limits.ImportAlignment, c.families = 4096, [2]uint32{0, 1}
		c.features = map[string]bool{"computeFullSubgroups": true}
		applyQuirks(&c.adapter)
		assert.Equal(t, c.noFilling, !c.features["computeFullSubgroups"], name)
		assert.Equal(t, c.noImport, c.Limits.ImportAlignment == 0, name)
		assert.Equal(t, c.slowMatrices, len(c.Features.MatrixShapes) == 0, name)
		assert.Equal(t, c.brokenSubgroups, !c.Features.SubgroupArithmetic, name)
		assert.Equal(t, c.noAttention, c.Features.NoMatrixAttention, name)
		assert.Equal(t, c.oneQueue, !c.Features.TransferQueue && c.families[0] == c.families[1], name)
		assert.Equal(t, c.loops, c.Limits.LoopIterations, name)
	}
}
