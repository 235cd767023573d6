package memory

import (
	"fmt"
	"reflect"

	"github.com/scoria-gpu/scoria/internal/mem"
)

// View is anything that stands for a range of a buffer: a buffer, a typed buffer, a tensor.
type View interface{ Range() Range }

// Range is Size bytes of a buffer, from Offset.
type Range struct {
	Buffer       *Buffer
	Offset, Size int64
}

// Range returns the whole buffer.
func (b *Buffer) Range() Range {
	if b == nil {
		return Range{}
	}
	return Range{b, 0, b.Size()}
}

// Range makes a range a View.
func (r Range) Range() Range { return r }

// Section returns size bytes of the range, from offset. If they do not lie in it,
// the result is refused wherever it is used.
func (r Range) Section(offset, size int64) Range {
	if offset < 0 || size < 0 || offset > r.Size || size > r.Size-offset {
		return Range{r.Buffer, r.Offset + offset, -1}
	}
	return Range{r.Buffer, r.Offset + offset, size}
}

func (r Range) check() error {
	switch b := r.Buffer; {
	case b == nil:
		return mem.ErrNilBuffer
	case r.Size < 0:
		return fmt.Errorf("memory: a slice from byte %d of %v is out of bounds", r.Offset, b)
	case r.Offset < 0 || r.Offset > b.Size() || r.Size > b.Size()-r.Offset:
		return fmt.Errorf("memory: %d bytes from byte %d are out of bounds of %v, which has %d", r.Size, r.Offset, b, b.Size())
	}
	return nil
}

// RangeOf returns a view's range, or an error if that does not lie in a buffer.
func RangeOf(v View) (Range, error) {
	var r Range
	if v != nil && !isNilPointer(v) {
		r = v.Range()
	}
	return r, r.check()
}

func isNilPointer(v View) bool {
	value := reflect.ValueOf(v)
	return value.Kind() == reflect.Pointer && value.IsNil()
}

// Overlaps reports whether two ranges share a byte.
func (r Range) Overlaps(other Range) bool {
	return r.Buffer == other.Buffer && max(r.Offset, other.Offset) < min(r.Offset+r.Size, other.Offset+other.Size)
}
