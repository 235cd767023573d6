package workload

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/vk"
)

func TestSurveyFindsThisMachinesDevice(t *testing.T) {
	r := Survey()
	require.NotNil(t, r.Recommended)
	assert.Positive(t, r.Recommended.FreeBytes)
	assert.Equal(t, r.Recommended.Type == vk.Software, r.Missing != "")
}

func TestSurveyRecommendsTheFirstDeviceThatOpens(t *testing.T) {
	devices := []vk.Info{
		{Index: 0, Type: vk.Discrete},
		{Index: 1, Type: vk.Integrated, Features: vk.Features{TransferQueue: true}},
		{Index: 2, Type: vk.Software},
		{Index: 3, Type: vk.Discrete, Unsuitable: "too old"},
	}
	free := func(index int) (int64, error) {
		if index == 0 {
			return 0, errors.New("busy")
		}
		return int64(index) << 30, nil
	}
	r := survey(devices, free)
	assert.Equal(t, 1, r.Recommended.Index)
	assert.Empty(t, r.Missing)
	assert.Equal(t, []string{"It cannot be used: busy."}, r.Devices[0].Reasons)
	assert.Regexp(t, `integrated.*1 GiB.*copies while`, r.Devices[1].Reasons)
	assert.Zero(t, r.Devices[3].FreeBytes)

	assert.Contains(t, survey(devices[2:], free).Missing, "no usable GPU")
	r = survey(devices[3:], free)
	assert.Nil(t, r.Recommended)
	assert.Contains(t, r.Missing, "Vulkan 1.2")
}
