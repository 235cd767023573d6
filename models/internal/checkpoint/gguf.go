package checkpoint

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

const (
	ggufMagic        = "GGUF"
	defaultAlignment = 32
)

// Real files have some dozens of keys, up to a few thousand tensors, arrays
// of up to half a million strings, and a header of up to 16 MiB.
const (
	maxKeys         = 1 << 16
	maxTensors      = 1 << 18
	maxArrayLength  = 1 << 22
	maxStringLength = 16 * units.MiB
	maxHeaderSize   = 128 * units.MiB
	maxAlignment    = 1 * units.GiB
)

// ggmlTypes names the unsupported types too, for the error.
var ggmlTypes = map[uint64]Type{
	0: F32, 1: F16, 2: Q4_0, 3: Q4_1, 6: Q5_0, 7: Q5_1, 8: Q8_0, 9: "Q8_1",
	10: "Q2_K", 11: "Q3_K", 12: Q4_K, 13: Q5_K, 14: Q6_K, 15: "Q8_K",
	16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS",
	24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 30: BF16, 34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4",
}

func readGGUF(file io.ReaderAt, size int64) (Metadata, []entry, error) {
	if !startsWith(file, ggufMagic) {
		return nil, nil, errors.New("does not start like a GGUF file; for safetensors, give the folder that holds config.json")
	}
	r := &ggufReader{in: bufio.NewReader(io.NewSectionReader(file, 0, size)), size: size}
	r.next(len(ggufMagic))
	switch version := uint32(r.unsigned(4)); {
	case version == 2 || version == 3:
	case bits.ReverseBytes32(version) <= 3 && version != 0:
		r.fail("big-endian GGUF is not supported")
	default:
		r.fail("GGUF version %d is not supported, only 2 and 3", version)
	}
	tensorCount := r.count("tensors", maxTensors)
	keyCount := r.count("metadata keys", maxKeys)
	if r.err != nil {
		return nil, nil, r.err
	}
	metadata, err := r.metadata(keyCount)
	if err != nil {
		return nil, nil, err
	}
	if parts, _ := GetOr[int64](metadata, "split.count", 1); parts > 1 {
		return nil, nil, fmt.Errorf("is one of %d parts; join them with llama-gguf-split --merge", parts)
	}
	var entries []entry
	for i := range tensorCount {
		e := r.entry()
		if r.err != nil {
			return nil, nil, fmt.Errorf("tensor %d %.80q: %w", i, e.name, r.err)
		}
		entries = append(entries, e)
	}
	return metadata, entries, place(entries, metadata, r.position, size)
}

func (r *ggufReader) metadata(count int) (Metadata, error) {
	metadata := Metadata{}
	for i := range count {
		key := r.text()
		if _, ok := metadata[key]; ok {
			r.fail("the key is there twice")
		}
		metadata[key] = r.value()
		if r.err != nil {
			return nil, fmt.Errorf("metadata key %d %.80q: %w", i, key, r.err)
		}
	}
	return metadata, nil
}

func (r *ggufReader) entry() entry {
	e := entry{name: r.text()}
	axes := r.unsigned(4)
	if axes > maxAxes {
		r.fail("claims %d axes, over the limit of %d", axes, maxAxes)
		return e
	}
	for range axes {
		e.shape = append(e.shape, int64(r.unsigned(8)))
	}
	slices.Reverse(e.shape)
	code := r.unsigned(4)
	e.kind = cmp.Or(ggmlTypes[code], Type(fmt.Sprintf("number %d", code)))
	e.offset = int64(r.unsigned(8))
	return e
}

// place gives the entries their sizes, and makes their offsets count from the start of the file.
func place(entries []entry, metadata Metadata, headerSize, fileSize int64) error {
	alignment, err := GetOr[int64](metadata, "general.alignment", defaultAlignment)
	if err != nil {
		return err
	}
	if alignment > maxAlignment || bits.OnesCount64(uint64(alignment)) != 1 || alignment < 0 {
		return fmt.Errorf("general.alignment is %d, not a power of two up to %d", alignment, maxAlignment)
	}
	dataStart := units.RoundUp(headerSize, alignment)
	for i := range entries {
		e := &entries[i]
		if e.size, err = e.sizeFromShape(); err != nil {
			return err
		}
		if e.offset < 0 || e.offset%alignment != 0 {
			return fmt.Errorf("tensor %.80q has the offset %d, which is negative or no multiple of the alignment %d", e.name, e.offset, alignment)
		}
		if e.offset > fileSize-dataStart-e.size {
			return fmt.Errorf("tensor %.80q ends at byte %d, but the file has %d; it is cut short, so copy or write it again",
				e.name, uint64(e.offset)+uint64(dataStart+e.size), fileSize)
		}
		e.offset += dataStart
	}
	return nil
}
