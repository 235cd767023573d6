package models

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

func TestSectionsReadAsOne(t *testing.T) {
	file := strings.NewReader("0123456789")
	joined := sections{io.NewSectionReader(file, 6, 4), io.NewSectionReader(file, 5, 0), io.NewSectionReader(file, 0, 3)}
	assert.NoError(t, iotest.TestReader(io.NewSectionReader(joined, 0, 7), []byte("6789012")))

	n, err := sections{io.NewSectionReader(file, 8, 4), joined[2]}.ReadAt(make([]byte, 5), 0)
	assert.Equal(t, 2, n, "a file that has shrunk shifts nothing")
	assert.ErrorIs(t, err, io.EOF)
}

func TestTheLoaderKeepsItsFirstError(t *testing.T) {
	files, err := checkpoint.Open(tinyBERT)
	require.NoError(t, err)
	l := &loader{files: files}
	l.joined(l.find("encoder.layer.0.output.dense.weight"), l.find("pooler.dense.weight"))
	l.tensor("missing")
	assert.ErrorContains(t, l.err, `"pooler.dense.weight" is F32[32 32], which cannot be joined`)
	assert.NoError(t, l.close())
}
