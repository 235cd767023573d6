//go:build glfw

package window

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"github.com/go-gl/glfw/v3.3/glfw"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/memory"
)

func init() { runtime.LockOSThread() }

// ErrNoDisplay reports that there is no screen to open a window on.
var ErrNoDisplay = errors.New("window: there is no display")

// openWindows keeps GLFW alive until the last is closed.
var openWindows int

// Window is a window and the device that draws in it.
type Window struct {
	glfw   *glfw.Window
	device *scoria.Device
	screen screen
}

// Open opens a window, and the best device that can draw in it.
func Open(title string, width, height int, options ...scoria.Option) (*Window, error) {
	if err := checkSize(width, height); err != nil {
		return nil, err
	}
	w := new(Window)
	err := w.create(title, width, height)
	if err == nil {
		w.device, err = scoria.Open(append(slices.Clip(options), w.configure)...)
	}
	if err != nil {
		w.destroy()
		return nil, err
	}
	w.screen.presenter = (*run.Engine)(w.device.Runtime()).Driver().Presenter()
	return w, nil
}

func (w *Window) create(title string, width, height int) (err error) {
	const advice = "set DISPLAY to a running X server, or use xvfb-run"
	if runtime.GOOS == "linux" && os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" {
		return fmt.Errorf("%w: %s", ErrNoDisplay, advice)
	}
	// Init hides a failure to reach the display, and the next call panics.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w at DISPLAY=%q: %s", ErrNoDisplay, os.Getenv("DISPLAY"), advice)
		}
	}()
	if err := glfw.Init(); err != nil {
		return fmt.Errorf("window: %w", err)
	}
	glfw.WindowHint(glfw.ClientAPI, glfw.NoAPI)
	if w.glfw, err = glfw.CreateWindow(width, height, title, nil, nil); err != nil {
		return fmt.Errorf("window: %w", err)
	}
	openWindows++
	return nil
}

func (w *Window) configure(s *engine.Config) {
	s.Driver.Window = &hal.Window{NewSurface: w.newSurface}
	if glfw.VulkanSupported() { // if not, opening the device says what to install
		s.Driver.Window.Extensions = w.glfw.GetRequiredInstanceExtensions()
	}
}

// newSurface works round GLFW's binding, which takes the instance as a pointer and returns the address of the handle.
func (w *Window) newSurface(instance uintptr) (uint64, error) {
	address, err := w.glfw.CreateWindowSurface(*(**byte)(unsafe.Pointer(&instance)), nil)
	if err != nil {
		return 0, fmt.Errorf("window: no Vulkan driver here draws in windows: %w", err)
	}
	return **(**uint64)(unsafe.Pointer(&address)), nil
}

// Device returns the device, which the window closes.
func (w *Window) Device() *scoria.Device {
	if w == nil {
		return nil
	}
	return w.device
}

// GLFW returns the window itself, for input and the like. It is nil after Close.
func (w *Window) GLFW() *glfw.Window {
	if w == nil {
		return nil
	}
	return w.glfw
}

// Size returns the window's size in pixels, which is zero while it is minimised.
func (w *Window) Size() (width, height int) {
	if w.GLFW() == nil || w.glfw.GetAttrib(glfw.Iconified) == glfw.True {
		return 0, 0
	}
	return w.glfw.GetFramebufferSize()
}

// ShouldClose reports whether the user has asked to close the window, or it is closed.
func (w *Window) ShouldClose() bool { return w.GLFW() == nil || w.glfw.ShouldClose() }

// Close closes the device and the window. Closing twice is harmless.
func (w *Window) Close() error {
	if w.GLFW() == nil {
		return nil
	}
	err := errors.Join(w.screen.release(), w.device.Close())
	// A device that refuses to close, inside a View, still has its surface.
	if errors.Is(w.device.Err(), memory.ErrClosed) {
		w.destroy()
	}
	return err
}

func (w *Window) destroy() {
	if w.glfw == nil {
		return
	}
	w.glfw.Destroy()
	w.glfw = nil
	if openWindows--; openWindows == 0 {
		glfw.Terminate()
	}
}
