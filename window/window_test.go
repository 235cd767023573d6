//go:build glfw && linux

package window_test

import (
	"bufio"
	"encoding/binary"
	"image"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
	"github.com/scoria-gpu/scoria/window"
)

// xServer is an Xvfb of the test's own, whose screen is a file.
type xServer struct{ screen string }

func startX(t *testing.T) xServer {
	runtime.LockOSThread()
	dir := t.TempDir()
	server := exec.Command("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "400x300x24", "-fbdir", dir)
	out, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		assert.NoError(t, server.Process.Signal(syscall.SIGTERM))
		_ = server.Wait() // it reports the signal
	})
	number, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	t.Setenv("DISPLAY", ":"+strings.TrimSpace(number))
	return xServer{filepath.Join(dir, "Xvfb_screen0")}
}

// colours reads a part of the screen, which is in the XWD format, as 0xBBGGRR.
func (x xServer) colours(t *testing.T, area image.Rectangle) (all []uint32) {
	file, err := os.ReadFile(x.screen)
	require.NoError(t, err)
	field := func(i int) int { return int(binary.BigEndian.Uint32(file[4*i:])) }
	pixels, lineBytes := file[field(0)+12*field(19):], field(12)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			p := pixels[y*lineBytes+4*x:]
			all = append(all, uint32(p[2])|uint32(p[1])<<8|uint32(p[0])<<16)
		}
	}
	return all
}

// moods makes the driver say what it says of a window that is minimised, or has just been resized.
type moods struct {
	noArea                 bool
	staleAcquires, present int
	callsToFailure         int // counts down to one call that fails
}

func (m *moods) WrapInstance(calls *vulkan.InstanceCalls) {
	ask := calls.GetPhysicalDeviceSurfaceCapabilitiesKHR
	calls.GetPhysicalDeviceSurfaceCapabilitiesKHR = func(p vulkan.PhysicalDevice, s vulkan.SurfaceKHR, can *vulkan.SurfaceCapabilitiesKHR) vulkan.Result {
		r := ask(p, s, can)
		if m.noArea {
			can.CurrentExtent = vulkan.Extent2D{}
		}
		return r
	}
}

func (m *moods) WrapDevice(calls *vulkan.DeviceCalls) {
	calls.Intercept(func(call string) vulkan.Result {
		if call != "vkGetSemaphoreCounterValue" { // how often it is polled depends on timing
			if m.callsToFailure--; m.callsToFailure == 0 {
				return vulkan.ErrorOutOfHostMemory
			}
		}
		if call == "vkQueuePresentKHR" {
			m.present++
		} else if call == "vkAcquireNextImageKHR" && (m.noArea || m.staleAcquires > 0) {
			m.staleAcquires = max(m.staleAcquires-1, 0)
			return vulkan.ErrorOutOfDateKHR
		}
		return vulkan.Success
	})
}

func TestPixelsReachTheXServer(t *testing.T) {
	x, driver := startX(t), new(moods)
	const width, height = 64, 48
	w, err := window.Open("test", width, height, scoria.WithoutCache(), func(s *engine.Config) {
		s.Driver.Layer, s.Driver.OnMessage = driver, func(message string) { t.Errorf("validation: %s", message) }
	})
	require.NoError(t, err)
	defer func() { assert.NoError(t, w.Close()) }()
	pixels, err := scoria.New[uint32](w.Device(), width*height)
	require.NoError(t, err)
	defer func() { assert.NoError(t, pixels.Close()) }()

	// shows presents a new picture until the server has it, each pixel scale times as wide and high.
	var blue uint32
	shown := memory.View(pixels)
	shows := func(scale int) {
		t.Helper()
		blue += 40
		picture := func(scale int) (all []uint32) {
			for i := range width * height * scale * scale {
				all = append(all, uint32(i%(width*scale)/scale*4)|uint32(i/(width*scale)/scale*5)<<8|blue<<16)
			}
			return all
		}
		require.NoError(t, pixels.Write(t.Context(), picture(1)))
		if shown != pixels {
			require.NoError(t, memory.Copy(t.Context(), shown, pixels))
		}
		for deadline := time.Now().Add(time.Minute); ; {
			require.NoError(t, w.Present(t.Context(), shown, width, height))
			left, top := w.GLFW().GetPos()
			if assert.ObjectsAreEqual(picture(scale), x.colours(t, image.Rect(left, top, left+width*scale, top+height*scale))) {
				return
			}
			require.True(t, time.Now().Before(deadline), "the picture never showed")
		}
	}
	shows(1)
	w.GLFW().SetSize(3*width, 3*height)
	shows(3)

	// With no window manager nothing is really minimised, so the window is unmapped and the driver made to agree.
	w.GLFW().Iconify()
	w.GLFW().Hide()
	driver.noArea, driver.present = true, 0
	for range 3 {
		require.NoError(t, w.Present(t.Context(), pixels, width, height))
	}
	assert.Zero(t, driver.present)
	driver.noArea = false
	w.GLFW().Restore()
	w.GLFW().Show()
	shows(3)

	driver.staleAcquires = 5
	w.GLFW().SetSize(width, height)
	shows(1)

	// Each call of a frame that needs a new swapchain fails in turn.
	failures := 0
	for n := 1; driver.callsToFailure <= 0; n++ {
		driver.staleAcquires, driver.callsToFailure = 1, n
		if err := w.Present(t.Context(), pixels, width, height); err != nil {
			require.ErrorIs(t, err, vk.ErrOutOfMemory, "call %d", n)
			require.NoError(t, w.Present(t.Context(), pixels, width, height), "after call %d", n)
			failures++
		}
	}
	assert.Greater(t, failures, 10)
	driver.callsToFailure = 0
	shows(1)
	for _, format := range []memory.Format{memory.RGBA8, "rgba8_srgb"} {
		picture, err := scoria.NewImage(w.Device(), format, width, height)
		require.NoError(t, err)
		shown, blue = picture, blue%200
		shows(1)
		assert.ErrorContains(t, w.Present(t.Context(), picture, height, width), "and not 48×64")
		require.NoError(t, picture.Close())
	}
	assert.Zero(t, w.Device().Memory().Stats().DownloadedBytes, "nothing is read back")

	assert.ErrorContains(t, w.Present(t.Context(), pixels, width, height+1), "64×49 pixels are 12544 bytes")
	require.NoError(t, pixels.Close())
	assert.ErrorIs(t, w.Present(t.Context(), pixels, width, height), memory.ErrClosed)
	require.NoError(t, w.Close())
	assert.ErrorIs(t, w.Present(t.Context(), pixels, width, height), memory.ErrClosed)
}

func TestAWindowThatDidNotOpenIsClosed(t *testing.T) {
	startX(t)
	refused, err := window.Open("test", 1, 1, scoriatest.Simulate(t, scoriatest.NVIDIA))
	require.ErrorContains(t, err, "it cannot draw in windows")
	for _, w := range []*window.Window{refused, new(window.Window)} {
		width, height := w.Size()
		assert.Zero(t, width+height)
		assert.True(t, w.ShouldClose())
		assert.Error(t, w.Device().Err())
		assert.ErrorIs(t, w.Present(t.Context(), nil, 1, 1), memory.ErrClosed)
		assert.NoError(t, w.Close())
	}
}

func TestNoDisplayIsAnError(t *testing.T) {
	runtime.LockOSThread()
	t.Setenv("WAYLAND_DISPLAY", "")
	for _, display := range []string{"", "not a display"} {
		t.Setenv("DISPLAY", display)
		_, err := window.Open("test", 1, 1)
		assert.ErrorIs(t, err, window.ErrNoDisplay)
		assert.ErrorContains(t, err, "xvfb-run")
	}
}
