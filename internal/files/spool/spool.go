// Package spool keeps a temporary copy of data that may be larger than memory.
package spool

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
)

// MemoryLimit is the size past which a copy moves from memory to a temporary file.
const MemoryLimit = 32 << 20

// Spool is written once and then read. The zero value is empty.
type Spool struct {
	memory   []byte
	file     *os.File
	unlinked bool
	size     int64
}

// Make returns a spool of what write writes. It returns as soon as ctx ends, and then
// leaves write to finish on its own, because nothing can interrupt a read from a terminal.
func Make(ctx context.Context, write func(io.Writer) error) (*Spool, error) {
	s, done := new(Spool), make(chan error)
	go func() {
		select {
		case done <- s.Fill(write):
		case <-ctx.Done():
			_ = s.Close()
		}
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, cmp.Or(s.Close(), ctx.Err(), err)
		}
		return s, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Fill gives write a buffer in front of the spool.
func (s *Spool) Fill(write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(s, 64<<10)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

func (s *Spool) Write(p []byte) (int, error) {
	if s.file == nil && len(s.memory)+len(p) <= MemoryLimit {
		s.memory = append(s.memory, p...)
	} else if err := s.writeToFile(p); err != nil {
		return 0, err
	}
	s.size += int64(len(p))
	return len(p), nil
}

// Size returns the number of bytes written.
func (s *Spool) Size() int64 { return s.size }

// MoveToFile frees the memory of a copy that is below the limit.
func (s *Spool) MoveToFile() error { return s.writeToFile(nil) }

func (s *Spool) writeToFile(p []byte) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot write a temporary copy: %w; set TMPDIR to a directory with room", err)
		}
	}()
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
