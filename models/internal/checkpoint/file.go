package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/scoria-gpu/scoria/internal/files/stream"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// maxTextSize bounds a settings or vocabulary file. The largest real ones have about 35 MB.
const maxTextSize = 256 * units.MiB

// openRegular opens a file that can be read at any offset, and returns its size.
func openRegular(path string) (*os.File, int64, error) {
	// Opening a pipe would block, so look first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s: is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	if startsWith(file, "version https://git-lfs") {
		_ = file.Close()
		return nil, 0, fmt.Errorf("%s: is a Git LFS pointer, not the data; run git lfs pull", path)
	}
	return file, info.Size(), nil
}

func startsWith(file io.ReaderAt, prefix string) bool {
	head := make([]byte, len(prefix))
	n, _ := file.ReadAt(head, 0)
	return string(head[:n]) == prefix
}

// ReadFile reads a settings or vocabulary file of a model, of at most 256 MiB.
// It decodes the text as [stream.Text] does.
// The error for a missing file matches [io/fs.ErrNotExist].
func ReadFile(path string) ([]byte, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	if size > maxTextSize {
		return nil, fmt.Errorf("%s: has %s, over the limit of %s", path, units.Format(size), units.Format(maxTextSize))
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(file, content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return io.ReadAll(stream.Text(bytes.NewReader(content)))
}

// ReadJSON decodes what [ReadFile] reads into value.
func ReadJSON(path string, value any) error {
	content, err := ReadFile(path)
	if err != nil {
		return err
	}
	if err := DecodeJSON(content, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// DecodeJSON is json.Unmarshal with the line of a syntax error in its message.
func DecodeJSON(content []byte, value any) error {
	err := json.Unmarshal(content, value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("is damaged in line %d: %w", 1+bytes.Count(content[:syntax.Offset], []byte("\n")), err)
	} else if err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	return nil
}
