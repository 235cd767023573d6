package matrixfile

import (
	"bytes"
	"fmt"
	"os"
)

const spoolMemoryLimit = 32 << 20

// spool is written once and then read. It moves from memory to a temporary
// file when it grows past spoolMemoryLimit.
type spool struct {
	memory   []byte
	file     *os.File
	unlinked bool
}

func (s *spool) Write(p []byte) (int, error) {
	if s.file == nil && len(s.memory)+len(p) <= spoolMemoryLimit {
		s.memory = append(s.memory, p...)
		return len(p), nil
	}
	if err := s.writeToFile(p); err != nil {
		return 0, fmt.Errorf("cannot write a temporary copy: %w; set TMPDIR to a directory with room, or use a .npy file", err)
	}
	return len(p), nil
}

func (s *spool) writeToFile(p []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "scoria-*.spool"); err != nil {
			return err
		}
		// Where an open file can be removed, even a kill leaves nothing behind.
		s.unlinked = os.Remove(s.file.Name()) == nil
		if _, err = s.file.Write(s.memory); err != nil {
			return err
		}
		s.memory = nil
	}
	_, err = s.file.Write(p)
	return err
}

func (s *spool) ReadAt(p []byte, off int64) (int, error) {
	if s.file != nil {
		return s.file.ReadAt(p, off)
	}
	return bytes.NewReader(s.memory).ReadAt(p, off)
}

func (s *spool) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if err == nil && !s.unlinked {
		err = os.Remove(s.file.Name())
	}
	return err
}
