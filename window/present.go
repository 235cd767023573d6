//go:build glfw

package window

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-gl/glfw/v3.3/glfw"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

const (
	pixelBytes = 4
	// maxSide keeps the kernel's products of two sides within 32 bits.
	maxSide = 1 << 15
	// idleSeconds paces a loop whose frames are not shown.
	idleSeconds = 1.0 / 60
)

func checkSize(width, height int) error {
	if min(width, height) < 1 || max(width, height) > maxSide {
		return fmt.Errorf("window: %d×%d pixels: each side must be from 1 to %d", width, height, maxSide)
	}
	return nil
}

// Present shows pixels, stretched to the window, after the runs started before it, and handles the window's events.
// They are rows from the top, each pixel the bytes red, green, blue and one that is ignored, as in image.RGBA.
// Or they are a 2D [memory.Image] of that size, in a format of floats.
//
// It waits for the display when two frames are queued. A minimised window skips the frame, after a short wait.
func (w *Window) Present(ctx context.Context, pixels memory.View, width, height int) error {
	if w.GLFW() == nil {
		return fmt.Errorf("window: the window is %w", memory.ErrClosed)
	}
	source, err := memory.RangeOf(pixels)
	if err = errors.Join(err, checkSize(width, height), ctx.Err()); err != nil {
		return err
	}
	if spec := (*mem.Buffer)(source.Buffer).Image(); spec != nil && spec.Size != [3]int{width, height, 1} {
		return fmt.Errorf("window: %v is %v, and not %d×%d", source.Buffer, spec, width, height)
	} else if need := pixelBytes * int64(width) * int64(height); spec == nil && source.Size != need {
		return fmt.Errorf("window: %d×%d pixels are %d bytes, and the view of %v has %d", width, height, need, source.Buffer, source.Size)
	}
	if err := w.device.Err(); err != nil { // the presenter went with a device that was closed
		return err
	}
	glfw.PollEvents()
	var image hal.Image
	if windowWidth, windowHeight := w.Size(); windowWidth > 0 && windowHeight > 0 {
		if image, err = w.screen.presenter.Acquire(ctx, windowWidth, windowHeight); err != nil {
			return err
		}
	}
	if image.Width == 0 || image.Height == 0 {
		glfw.WaitEventsTimeout(idleSeconds)
		return nil
	}
	return w.screen.show(ctx, w.device, conversion{source, width, height, image})
}

// conversion turns the user's pixels into a window's.
type conversion struct {
	source        memory.Range
	width, height int
	image         hal.Image
}

// screen keeps the program and the buffer of the last conversion.
type screen struct {
	presenter hal.Presenter

	conversion
	program *pipeline.Program
	frame   [1]mem.Use
}

func (s *screen) show(ctx context.Context, device *scoria.Device, c conversion) error {
	if c != s.conversion {
		if err := s.prepare(device, c); err != nil {
			return err
		}
	}
	if _, err := s.program.Start(ctx); err != nil {
		return err
	}
	if err := s.copyFrame(ctx, (*mem.Manager)(device.Memory())); err != nil {
		return err
	}
	return s.presenter.Show()
}

func (s *screen) copyFrame(ctx context.Context, m *mem.Manager) error {
	frame := s.frame[0].Buffer
	claim := &mem.Claim{Touches: []mem.Touch{{Buffer: frame, Read: mem.Interval{End: frame.Size()}}}}
	if _, err := claim.Start(ctx, m); err != nil {
		return err
	}
	after, err := claim.Hold(ctx, s.frame[:], mem.Terms{Need: frame.DeviceBytes(), Last: true})
	if err == nil {
		_, err = claim.Submit(s, after)
	}
	claim.End(ctx, err == nil)
	return err
}

// Submit implements transfer.Submitter.
func (s *screen) Submit(after hal.Stamp) (hal.Stamp, error) {
	return s.presenter.Copy(s.frame[0].Region, after)
}

func (s *screen) prepare(device *scoria.Device, c conversion) error {
	if err := s.release(); err != nil {
		return err
	}
	options := memory.BufferOptions{Usage: memory.Persistent, Label: "window", Uninitialized: true, HostWriteOnly: true}
	frame, err := device.Memory().NewBuffer(pixelBytes*int64(c.image.Width)*int64(c.image.Height), options)
	if err != nil {
		return err
	}
	params := struct {
		From, To          [2]uint32
		BlueFirst, IsSRGB uint32
	}{From: [2]uint32{uint32(c.width), uint32(c.height)}, To: [2]uint32{uint32(c.image.Width), uint32(c.image.Height)}}
	if c.image.BlueFirst {
		params.BlueFirst = 1
	}
	name, source := "present_buffer", memory.View(c.source)
	if spec := (*mem.Buffer)(c.source.Buffer).Image(); spec != nil {
		if name, source = "present_image", (pipeline.Sampler{}).Of(source); strings.HasSuffix(spec.Format.Name, "_srgb") {
			params.IsSRGB = 1
		}
	}
	s.frame[0].Buffer = (*mem.Buffer)(frame)
	s.program, err = device.Record(func(r *pipeline.Recorder) {
		kernel := r.Load(pipeline.Shader{Name: "present", SPIRV: shaders.SPIRV(name)})
		r.Dispatch(kernel, pipeline.Items2D(c.image.Width, c.image.Height), params, source, frame)
	})
	if err == nil {
		s.conversion = c
	}
	return err
}

func (s *screen) release() (err error) {
	if s.program != nil {
		err = s.program.Close()
	}
	if frame := s.frame[0].Buffer; frame != nil {
		err = errors.Join(err, frame.Close())
	}
	s.conversion, s.program, s.frame[0].Buffer = conversion{}, nil, nil
	return err
}
