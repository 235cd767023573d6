package matrixfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

type format string

const (
	formatNpy         format = ".npy"
	formatFvecs       format = ".fvecs"
	formatBvecs       format = ".bvecs"
	formatSafetensors format = "safetensors"
	formatParquet     format = "Parquet"
	formatText        format = "text"
)

// foreignFormats are what people are likely to pass by mistake.
var foreignFormats = []struct{ magic, advice string }{
	{"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it with unzstd"},
	{"\xfd7zXZ\x00", "is compressed with xz; unpack it with unxz"},
	{"PK\x03\x04", "is a zip archive such as .npz, .xlsx or .pt; save the one array with numpy.save, or the sheet as CSV"},
	{"\xd0\xcf\x11\xe0", "is an Excel workbook or another Office file; save the sheet as CSV"},
	{"\x89HDF", "is an HDF5 file; save the data set with numpy.save"},
	{"version https://git-lfs", "is a Git LFS pointer, not the data; run git lfs pull"},
}

// detectFormat goes by the first bytes, then by the extension, then by the records.
func detectFormat(in input, extension string) (format, error) {
	head := string(in.head)
	_, isVecs := vecsElements[format(extension)]
	for _, foreign := range foreignFormats {
		if strings.HasPrefix(head, foreign.magic) {
			return "", errors.New(foreign.advice)
		}
	}
	switch {
	case strings.HasPrefix(head, npyMagic):
		return formatNpy, nil
	case strings.HasPrefix(head, "PAR1\x15"), extension == ".parquet":
		return formatParquet, nil
	case isVecs:
		return format(extension), nil
	// Safetensors has no magic, but starts with a small 64-bit length and JSON.
	case len(head) > 9 && head[4:9] == "\x00\x00\x00\x00{" && strings.ContainsAny(head[9:10], "\"} \t\r\n"), extension == ".safetensors":
		return formatSafetensors, nil
	case extension == ".npy":
		return "", errors.New("does not start like a .npy file; write it with numpy.save, not tofile, savetxt or pickle")
	}
	f, err := recogniseVecs(in)
	return cmp.Or(f, formatText), err
}

// readLayout takes over the input: it is either closed or the source of the layout.
func readLayout(ctx context.Context, in input, extension string, o Options) (l layout, notes []string, err error) {
	defer func() {
		if err != nil || l.source != in.source {
			_ = in.Close()
		}
	}()
	f, err := detectFormat(in, extension)
	isTable := f == formatText || f == formatParquet
	switch {
	case err != nil:
	case o.Tensor != "" && f != formatSafetensors:
		err = fmt.Errorf("--tensor applies to safetensors files, but this is %s", f)
	case len(o.Ignore) > 0 && !isTable:
		err = fmt.Errorf("--ignore applies to text and Parquet files, but this is %s", f)
	case len(o.Columns) > 0 && !isTable:
		err = fmt.Errorf("--column applies to text and Parquet files, but this is %s", f)
	case f == formatNpy:
		l, err = readNpy(in)
	case f == formatSafetensors:
		return readSafetensors(in, o.Tensor)
	case f == formatParquet:
		return readParquet(ctx, in, o)
	case f == formatText:
		return readText(ctx, in, o)
	default:
		l, err = readVecs(ctx, in, f)
	}
	return l, nil, err
}
