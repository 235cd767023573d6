package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

func fixture(name string, class DeviceType, gibibytes int64, uuid string, driver vulkan.DriverId) *adapter {
	heaps := []Heap{{Bytes: gibibytes * units.GiB, DeviceLocal: true}, {Bytes: units.GiB << 10 / gibibytes}}
	return &adapter{driver: driver, ids: []string{uuid}, Info: Info{Name: name, Type: class, UUID: uuid, Heaps: heaps}}
}

func workstation() []*adapter {
	return rank([]*adapter{
		{Info: Info{Name: "Antique", Type: Discrete, Unsuitable: "it is too old"}},
		fixture("llvmpipe", Software, 128, "aa-01", vulkan.DriverIDMesaLlvmpipe),
		fixture("Intel Iris", Integrated, 64, "bb-02", vulkan.DriverIDIntelOpenSourceMesa),
		fixture("GeForce RTX 3060", Discrete, 12, "cc-03", vulkan.DriverIDNvidiaProprietary),
		fixture("GeForce RTX 4090", Discrete, 24, "dd-04", vulkan.DriverIDNvidiaProprietary),
	})
}

func namesOf(adapters []*adapter) (names []string) {
	for _, a := range adapters {
		names = append(names, a.Name)
	}
	return names
}

func TestRankPutsTypeBeforeMemory(t *testing.T) {
	assert.Equal(t, []string{"GeForce RTX 4090", "GeForce RTX 3060", "Intel Iris", "llvmpipe", "Antique"}, namesOf(workstation()))
}

func TestRankListsEachGPUOnce(t *testing.T) {
	broken := fixture("broken RADV", Discrete, 16, "dd", vulkan.DriverIDMesaRadv)
	broken.Unsuitable = "it has no compute queue"
	assert.Equal(t, []string{"RADV", "NVIDIA", "twin", "twin", "AMDVLK"}, namesOf(rank([]*adapter{
		fixture("AMDVLK, hidden", Discrete, 25, "aa", vulkan.DriverIDAMDOpenSource),
		fixture("RADV", Discrete, 24, "aa", vulkan.DriverIDMesaRadv),
		fixture("Dozen", Discrete, 12, "bb", vulkan.DriverIDMesaDozen),
		fixture("NVK", Discrete, 12, "bb", vulkan.DriverIDMesaNvk),
		fixture("NVIDIA", Discrete, 12, "bb", vulkan.DriverIDNvidiaProprietary),
		fixture("twin", Discrete, 8, "cc", vulkan.DriverIDMesaRadv),
		fixture("twin", Discrete, 8, "cc", vulkan.DriverIDMesaRadv),
		broken,
		fixture("AMDVLK", Discrete, 4, "dd", vulkan.DriverIDAMDOpenSource),
	})))
}

func TestRankKnowsAGPUByEitherOfItsIDs(t *testing.T) {
	type properties = vulkan.PhysicalDeviceVulkan11Properties
	listed := func(name string, driver vulkan.DriverId, p properties) *adapter {
		return &adapter{driver: driver, ids: idsOf(&p), Info: Info{Name: name, Type: Discrete}}
	}
	assert.Equal(t, []string{"NVIDIA", "no UUID", "no UUID either"}, namesOf(rank([]*adapter{
		listed("Dozen", vulkan.DriverIDMesaDozen, properties{DeviceUUID: [16]byte{1}, DeviceLUID: [8]byte{7}, DeviceLUIDValid: 1}),
		listed("NVIDIA", vulkan.DriverIDNvidiaProprietary, properties{DeviceUUID: [16]byte{2}, DeviceLUID: [8]byte{7}, DeviceLUIDValid: 1}),
		listed("no UUID", vulkan.DriverIDMesaRadv, properties{}),
		listed("no UUID either", vulkan.DriverIDMoltenvk, properties{}),
	})))
}

func TestChoose(t *testing.T) {
	for _, c := range []struct {
		config            hal.Config
		environment, want string
	}{
		{want: "GeForce RTX 4090"},
		{config: hal.Config{RefuseSoftware: true}, want: "GeForce RTX 4090"},
		{config: hal.Config{Device: "2"}, want: "Intel Iris"},
		{config: hal.Config{Device: " IRIS "}, want: "Intel Iris"},
		{config: hal.Config{Device: "3060"}, want: "GeForce RTX 3060"},
		{config: hal.Config{Device: "geforce"}, want: "GeForce RTX 4090"},
		{config: hal.Config{Device: "cc-03"}, want: "GeForce RTX 3060"},
		{config: hal.Config{Device: "GPU-CC03"}, want: "GeForce RTX 3060"},
		{environment: "llvm", want: "llvmpipe"},
		{config: hal.Config{Device: "1"}, environment: "llvm", want: "GeForce RTX 3060"},
	} {
		t.Setenv("SCORIA_DEVICE", c.environment)
		a, err := choose(workstation(), c.config)
		require.NoError(t, err, c)
		assert.Equal(t, c.want, a.Name, c)
	}
}

func TestChooseExplainsARefusal(t *testing.T) {
	t.Setenv("SCORIA_DEVICE", "radeon")
	for want, config := range map[string]hal.Config{
		`SCORIA_DEVICE="radeon" is no index`:                        {},
		`: "5" is no index, name or UUID among 0: GeForce RTX 4090`: {Device: "5"},
		"Antique: it is too old":                                    {Device: "4"},
		"llvmpipe is a software driver":                             {Device: "llvm", RefuseSoftware: true},
	} {
		_, err := choose(workstation(), config)
		require.ErrorIs(t, err, ErrNoDevice)
		assert.ErrorContains(t, err, want)
	}
}
