package matrixfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/scoria-gpu/scoria/internal/files/spool"
)

// headSize is how much of a file decides its format and its text encoding.
const headSize = 512

// input is a file whose format is not yet known.
type input struct {
	source
	size int64
	head []byte
}

// Open checks the matrix in path and prepares it for reading. It parses a text
// file in full, which ctx can cancel; ctx has no effect after Open returns.
func Open(ctx context.Context, path string, o Options) (*Matrix, error) {
	src, size, err := openSource(ctx, path)
	if err != nil {
		return nil, withPath(path, err)
	}
	m, err := load(ctx, path, src, size, o)
	if err != nil {
		return nil, withPath(path, err)
	}
	return m, nil
}

// openSource copies a pipe, because a matrix is read many times.
func openSource(ctx context.Context, path string) (source, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		return file, info.Size(), nil
	}
	defer func() { _ = file.Close() }()
	switch {
	case err != nil:
		return nil, 0, err
	case info.IsDir():
		return nil, 0, errors.New("is a directory, not a matrix file")
	case info.Mode()&fs.ModeNamedPipe == 0:
		return nil, 0, errors.New("is a device, not a file or a pipe")
	}
	stop := context.AfterFunc(ctx, func() { _ = file.Close() })
	defer stop()
	copied := new(spool.Spool)
	size, err := io.Copy(copied, file)
	if err != nil {
		_ = copied.Close()
		return nil, 0, cmp.Or(ctx.Err(), err)
	}
	return copied, size, nil
}

// load takes over src: it is either closed or kept by the matrix.
func load(ctx context.Context, path string, src source, size int64, o Options) (*Matrix, error) {
	l, notes, err := readLayout(ctx, path, input{source: src, size: size}, o)
	if err != nil || l.source != src {
		_ = src.Close()
	}
	if err != nil {
		return nil, err
	}
	origin, err := findOrigin(ctx, &l)
	if err != nil {
		_ = l.source.Close()
		return nil, err
	}
	return &Matrix{path: path, layout: l, origin: origin, notes: notes}, nil
}

func readLayout(ctx context.Context, path string, in input, o Options) (l layout, notes []string, err error) {
	if in.size == 0 {
		return l, nil, errors.New("the file is empty")
	}
	in.head = make([]byte, min(in.size, headSize))
	if err := readFull(in, in.head, 0); err != nil {
		return l, nil, err
	}
	f, err := detectFormat(in.head, lowerExtension(path))
	switch {
	case err != nil:
	case o.Tensor != "" && f != formatSafetensors:
		err = fmt.Errorf("--tensor applies to safetensors files, but this is %s", f)
	case len(o.Ignore) > 0 && f != formatText:
		err = fmt.Errorf("--ignore applies to text files, but this is %s", f)
	case f == formatNpy:
		l, err = readNpy(in)
	case f == formatFvecs:
		l, err = readFvecs(ctx, in)
	case f == formatSafetensors:
		l, notes, err = readSafetensors(in, o.Tensor)
	default:
		l, notes, err = readText(ctx, in, o)
	}
	return l, notes, err
}

type format string

const (
	formatNpy         format = ".npy"
	formatFvecs       format = ".fvecs"
	formatSafetensors format = "safetensors"
	formatText        format = "text"
)

// foreignFormats are what people are likely to pass by mistake.
var foreignFormats = []struct{ magic, advice string }{
	{"\x1f\x8b\x08", "is compressed with gzip; unpack it with gunzip"},
	{"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it with unzstd"},
	{"\xfd7zXZ\x00", "is compressed with xz; unpack it with unxz"},
	{"PK\x03\x04", "is a zip archive such as .npz, .xlsx or .pt; save the one array with numpy.save, or the sheet as CSV"},
	{"\xd0\xcf\x11\xe0", "is an Excel workbook or another Office file; save the sheet as CSV"},
	{"\x89HDF", "is an HDF5 file; save the data set with numpy.save"},
	{"PAR1\x15", "is a Parquet file; save the numeric columns with numpy.save"},
	{"version https://git-lfs", "is a Git LFS pointer, not the data; run git lfs pull"},
}

func detectFormat(head []byte, extension string) (format, error) {
	if bytes.HasPrefix(head, []byte(npyMagic)) {
		return formatNpy, nil
	}
	// Safetensors has no magic, but starts with a small 64-bit length and JSON.
	if len(head) > safetensorsPrefixSize && string(head[4:9]) == "\x00\x00\x00\x00{" && extension != ".fvecs" {
		return formatSafetensors, nil
	}
	for _, foreign := range foreignFormats {
		if bytes.HasPrefix(head, []byte(foreign.magic)) {
			return "", errors.New(foreign.advice)
		}
	}
	switch extension {
	case ".npy":
		return "", errors.New("does not start like a .npy file; write it with numpy.save, not tofile, savetxt or pickle")
	case ".fvecs":
		return formatFvecs, nil
	case ".safetensors":
		return formatSafetensors, nil
	}
	if wideEncoding(head) == nil && bytes.IndexByte(head, 0) >= 0 {
		return "", errors.New("is binary data of an unknown format; use .npy, .fvecs, safetensors or a text table")
	}
	return formatText, nil
}
