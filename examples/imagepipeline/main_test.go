package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// save returns the file's path and size.
func save(t *testing.T, picture image.Image) (string, int) {
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, picture))
	path := filepath.Join(t.TempDir(), "in.png")
	require.NoError(t, os.WriteFile(path, file.Bytes(), 0o600))
	return path, file.Len()
}

// rings have edges in every direction, and noise that keeps the file large.
func rings(width, height int) *image.RGBA {
	picture, noise := image.NewRGBA(image.Rect(0, 0, width, height)), rand.New(rand.NewPCG(1, 2))
	for y := range height {
		for x := range width {
			level := func() uint8 {
				return uint8(int(math.Hypot(float64(x-width/3), float64(y-height/2)))/20%2*160 + noise.IntN(96))
			}
			picture.SetRGBA(x, y, color.RGBA{level(), level(), level(), 255})
		}
	}
	return picture
}

// strengthAt is the pipeline for one pixel, in float64 and before rounding.
func strengthAt(picture *image.RGBA, x, y int) float64 {
	binomial := []float64{1, 4, 6, 4, 1}
	smooth := func(right, down int) (sum float64) {
		for i, a := range binomial {
			for j, b := range binomial {
				c := picture.RGBAAt(x+right+j-2, y+down+i-2)
				sum += a * b / 256 * (0.299*float64(c.R) + 0.587*float64(c.G) + 0.114*float64(c.B))
			}
		}
		return sum
	}
	var across, down float64
	for i, weight := range []float64{1, 2, 1} {
		across += weight * (smooth(1, i-1) - smooth(-1, i-1))
		down += weight * (smooth(i-1, 1) - smooth(i-1, -1))
	}
	return min(math.Hypot(across, down), 255)
}

func TestEdgesOfAPictureLargerThanTheBudget(t *testing.T) {
	const width, height, budget = 509, 301, 256 << 10
	picture, dev := rings(width, height), scoriatest.Open(t, scoria.WithBudget(budget))
	from, size := save(t, picture)
	require.Greater(t, size, budget)
	to, report := filepath.Join(t.TempDir(), "out.png"), new(strings.Builder)
	require.NoError(t, run(t.Context(), dev, from, to, report))
	assert.Regexp(t, `^598 KiB of pixels, in \d+ steps and \d+ submissions\npeak memory \d+ KiB, of a budget of 256 KiB\n$`, report.String())
	assert.LessOrEqual(t, dev.Memory().Stats().PeakDeviceBytes, int64(budget))

	result, err := readPNG(to)
	require.NoError(t, err)
	require.Equal(t, picture.Rect, result.Rect)
	seen := map[uint8]bool{}
	for y := range height {
		for x := range width {
			got, want := result.RGBAAt(x, y).R, 0.0
			if image.Pt(x, y).In(picture.Rect.Inset(rim)) {
				want = strengthAt(picture, x, y)
			}
			if seen[got] = true; math.Abs(float64(got)-want) > 0.501 {
				t.Fatalf("the pixel at %d, %d is %d, and should be nearest to %v", x, y, got, want)
			}
		}
	}
	assert.Len(t, seen, 256, "the picture should bring out every level")
}

func TestWhatIsNoUsablePictureIsRefused(t *testing.T) {
	dev, to := scoriatest.Open(t), filepath.Join(t.TempDir(), "out.png")
	narrow, _ := save(t, image.NewGray(image.Rect(0, 0, 6, 50)))
	assert.ErrorContains(t, run(t.Context(), dev, narrow, to, io.Discard), "has 6×50 pixels, and needs more than 6")
	assert.ErrorContains(t, run(t.Context(), dev, "main.go", to, io.Discard), "main.go: png: invalid format")
	assert.NoFileExists(t, to)
}
