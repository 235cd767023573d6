package matrixfile

import (
	"fmt"
	"io"
	"slices"
)

// Options settle what a file leaves open. The zero value detects everything.
type Options struct {
	// Tensor names a safetensors tensor. It may be empty when the file has
	// exactly one matrix.
	Tensor string
	// Header says whether a text table starts with a row of column names.
	Header Header
	// Decimal is the decimal mark of a text table.
	Decimal Decimal
	// Columns lists the only columns of a text or Parquet table to read, and Ignore those to leave out, by name or by number from 1.
	Columns, Ignore []string
	// Stdin, if not nil, is what the path "-" stands for.
	Stdin io.Reader
	// Progress, if not nil, hears how much of a file is parsed or copied, maybe on another goroutine. The total of a pipe is 0.
	Progress func(done, total int64)
}

// Header says whether a table has a header row. *Header is a pflag.Value.
type Header int

// The values of Header.
const (
	HeaderAuto Header = iota
	HeaderPresent
	HeaderAbsent
)

var headerWords = choices{"auto", "yes", "no"}

// String returns the word that Set takes for h.
func (h Header) String() string { return headerWords.word(int(h)) }

// Set takes "auto", "yes" or "no".
func (h *Header) Set(word string) error { return headerWords.set((*int)(h), word) }

// Type lists the choices for a usage message.
func (Header) Type() string { return "auto|yes|no" }

// Decimal is the decimal mark of a table. *Decimal is a pflag.Value.
type Decimal int

// The values of Decimal.
const (
	DecimalAuto Decimal = iota
	DecimalPoint
	DecimalComma
)

var decimalWords = choices{"auto", "point", "comma"}

// String returns the word that Set takes for d.
func (d Decimal) String() string { return decimalWords.word(int(d)) }

// Set takes "auto", "point" or "comma".
func (d *Decimal) Set(word string) error { return decimalWords.set((*int)(d), word) }

// Type lists the choices for a usage message.
func (Decimal) Type() string { return "auto|point|comma" }

// sign returns the mark itself, which is a point unless it is known to be a comma.
func (d Decimal) sign() byte {
	if d == DecimalComma {
		return ','
	}
	return '.'
}

type choices [3]string

func (c choices) word(value int) string {
	if value < 0 || value >= len(c) {
		return "invalid"
	}
	return c[value]
}

func (c choices) set(value *int, word string) error {
	i := slices.Index(c[:], word)
	if i < 0 {
		return fmt.Errorf("must be %s, %s or %s", c[0], c[1], c[2])
	}
	*value = i
	return nil
}
