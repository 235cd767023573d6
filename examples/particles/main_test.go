//go:build glfw && linux

package main

import (
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if os.Getenv("SCORIA_TEST_CHILD") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestAScreenshotShowsBothGalaxies(t *testing.T) {
	path := filepath.Join(t.TempDir(), "particles.png")
	child := exec.Command("xvfb-run", "-a", os.Args[0], "--bodies", "512", "--frames", "3", "--screenshot", path)
	child.Env = append(os.Environ(), "SCORIA_TEST_CHILD=1")
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	picture, err := png.Decode(file)
	require.NoError(t, err)
	var warm, cold int
	for i := range width * height {
		if r, _, b, _ := picture.At(i%width, i/width).RGBA(); r > b+0x2000 {
			warm++
		} else if b > r+0x2000 {
			cold++
		}
	}
	assert.Greater(t, min(warm, cold), 256)
}
