package mem

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// An image is a buffer of packed texels that is always whole on the device, where its extent is a VkImage.

// form is what a buffer is beyond bytes. It is apart to keep plain buffers small.
type form struct {
	elements reflect.Type
	isOne    bool
	image    *hal.ImageSpec
	room     int64 // of the image
}

// MarkElements notes the Go type that a new buffer has many of, or just one, so that nothing takes it for another.
func (b *Buffer) MarkElements(t reflect.Type, isOne bool) {
	b.form.Store(&form{elements: t, isOne: isOne})
}

// Elements returns what MarkElements noted, or nil.
func (b *Buffer) Elements() (t reflect.Type, isOne bool) {
	if b == nil || b.form.Load() == nil {
		return nil, false
	}
	return b.form.Load().elements, b.form.Load().isOne
}

// Image is nil unless the buffer is one.
func (b *Buffer) Image() *hal.ImageSpec {
	if b == nil || b.form.Load() == nil {
		return nil
	}
	return b.form.Load().image
}

// NewImage makes one that is zeroed.
func (m *Manager) NewImage(spec *hal.ImageSpec, usage residency.Usage, label string) (_ *Buffer, err error) {
	b := Placeholder(spec.Bytes(), usage, label)
	b.form.Store(&form{image: spec})
	if b.manager = m; usage >= residency.Usages || usage.OnHost() {
		return nil, fmt.Errorf("memory: an image cannot have the usage %v", usage)
	}
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.leave(&err)
	if b.form.Load().room, err = m.driver.ImageRoom(spec); err != nil {
		return nil, err
	}
	if b.DeviceBytes() > m.space.Largest {
		return nil, &Shortage{What: b.String(), Requested: b.DeviceBytes(), Limit: "the device's largest allocation", LimitBytes: m.space.Largest}
	}
	return m.admit(b, nil)
}

// WrapImage makes State of an app's VkImage.
func (m *Manager) WrapImage(vkImage uint64, layout int32, spec *hal.ImageSpec, label string) (_ *Buffer, err error) {
	b := &Buffer{manager: m, size: spec.Bytes(), usage: residency.State, label: label, wrapped: true}
	b.form.Store(&form{image: spec})
	if vkImage == 0 {
		return nil, fmt.Errorf("memory: %v has no VkImage", b)
	}
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.leave(&err)
	theirs, err := m.driver.WrapImage(vkImage, spec, layout)
	if err != nil {
		return nil, err
	}
	m.addWrapped(b, theirs, 0)
	b.whole.image = theirs
	return b, nil
}

// makeImage is for a whole that is about to settle in a span.
func (e *extent) makeImage(span *alloc.Span) (err error) {
	b, m := e.owner, e.owner.manager
	if e.image, err = m.driver.NewImage(b.Image(), alloc.RegionOf(span)); err != nil {
		m.space.Retire(span, b.usage, hal.Stamp{})
		return err
	}
	m.space.Occupy(span, e.image)
	return nil
}

// CheckTexels refuses a copy that an image on either side cannot take part in. A nil buffer stands for the host.
func CheckTexels(dst *Buffer, dstOffset int64, src *Buffer, srcOffset, size int64) error {
	packedTo, _ := dst.PackedFrom()
	packedFrom, _ := src.PackedFrom()
	to, from := dst.Image(), src.Image()
	switch spec := cmp.Or(to, from); {
	case packedTo.Image() != nil || packedFrom.Image() != nil:
		return fmt.Errorf("memory: %v has no strided parts: copy it to a buffer", cmp.Or(packedTo, packedFrom))
	case spec == nil:
	case to != nil && from != nil && (*to != *from || dstOffset != srcOffset):
		return fmt.Errorf("memory: a copy between images takes the same texels of equal ones, and these are %v and %v: go through a buffer", from, to)
	case (dstOffset|srcOffset|size)%spec.Format.Bytes != 0:
		return fmt.Errorf("memory: %d bytes from byte %d to byte %d are not whole texels of an image of %v", size, srcOffset, dstOffset, spec)
	}
	return nil
}
