package standin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/testing/share"
)

func TestCardsShowTheirChips(t *testing.T) {
	want := map[string]string{
		"amd":         "rdna3: subgroups of 64, 32 to 64; [{16 16 16}]; 64 KiB; 96 cores; 256 of 98304 registers",
		"amd-rdna2":   "rdna2: subgroups of 64, 32 to 64; []; 64 KiB; 60 cores; 256 of 65536 registers",
		"intel-arc":   "xe2: subgroups of 32, 16 to 32; [{8 16 16}]; 48 KiB; 0 cores; 128 of 131072 registers",
		"nvidia":      "hopper: subgroups of 32, 32 to 32; [{16 16 16} {16 8 16}]; 48 KiB; 132 cores; 255 of 65536 registers",
		"nvidia-16x8": "hopper: subgroups of 32, 32 to 32; [{16 8 16}]; 48 KiB; 132 cores; 255 of 65536 registers",
	}
	for name := range simulate.Cards() {
		info := openCard(t, name).Info()
		l := info.Limits
		assert.Equal(t, want[name], fmt.Sprintf("%s: subgroups of %d, %d to %d; %v; %d KiB; %d cores; %d of %d registers", info.Architecture,
			l.SubgroupSize, l.MinSubgroupSize, l.MaxSubgroupSize, info.Features.MatrixShapes, l.SharedBytes>>10, l.Cores, l.Registers, l.CoreRegisters))
		assert.True(t, info.Features.FastIntegerDot, name)
		assert.NotZero(t, l.LoopIterations, "%s keeps the quirks of lavapipe", name)
	}
}

func TestOtherDriversSayThatTheyCannotBeACard(t *testing.T) {
	if !share.Lavapipe.InUse() && !share.SwiftShader.InUse() {
		t.Skip("runs on the other software drivers")
	}
	c := new(card)
	device, err := scoria.Open(c.simulating("amd"), scoria.WithoutCache())
	if err == nil { // the system's lavapipe is a recent one
		assert.True(t, share.Lavapipe.InUse())
		assert.NoError(t, device.Close())
		return
	}
	assert.Contains(t, fmt.Sprint(c.takeMisuses()), "run only on a lavapipe that has cooperative matrices")
}
