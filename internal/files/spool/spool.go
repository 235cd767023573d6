// Package spool keeps a temporary copy of data that may be larger than memory.
package spool

import (
	"bytes"
	"fmt"
	"os"
)

// MemoryLimit is the size past which a copy moves from memory to a temporary file.
const MemoryLimit = 32 << 20

// Spool is written once and then read. The zero value is empty.
type Spool struct {
	memory   []byte
	file     *os.File
	unlinked bool
}

func (s *Spool) Write(p []byte) (int, error) {
	if s.file == nil && len(s.memory)+len(p) <= MemoryLimit {
		s.memory = append(s.memory, p...)
		return len(p), nil
	}
	if err := s.writeToFile(p); err != nil {
		return 0, fmt.Errorf("cannot write a temporary copy: %w; set TMPDIR to a directory with room", err)
	}
	return len(p), nil
}

func (s *Spool) writeToFile(p []byte) (err error) {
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

// ReadAt is safe for concurrent use.
func (s *Spool) ReadAt(p []byte, off int64) (int, error) {
	if s.file != nil {
		return s.file.ReadAt(p, off)
	}
	return bytes.NewReader(s.memory).ReadAt(p, off)
}

// Close removes the temporary file.
func (s *Spool) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if err == nil && !s.unlinked {
		err = os.Remove(s.file.Name())
	}
	return err
}
