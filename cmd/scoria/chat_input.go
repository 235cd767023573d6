package main

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/scoria-gpu/scoria/internal/files/stream"
)

// inputLine is a line, or the error that ends them all.
type inputLine struct {
	text string
	err  error
}

func sendLines(ctx context.Context, input io.Reader, lines chan<- inputLine) {
	scanner := bufio.NewScanner(stream.WithLF(stream.Text(&padShortLine{Reader: input})))
	scanner.Buffer(nil, longestLine)
	for line := (inputLine{}); line.err == nil; {
		if scanner.Scan() {
			line.text = scanner.Text()
		} else {
			line.err = cmp.Or(scanner.Err(), io.EOF)
		}
		select {
		case lines <- line:
		case <-ctx.Done():
			return
		}
	}
}

// padShortLine adds blank lines to a first line such as "hi", whose writer waits for an answer while stream.Text waits for a fourth byte.
type padShortLine struct {
	io.Reader
	hasBegun bool
}

func (r *padShortLine) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if !r.hasBegun && n > 0 && n < 4 && p[n-1] == '\n' {
		n += copy(p[n:], "\n\n\n")
	}
	r.hasBegun = true
	return n, err
}
