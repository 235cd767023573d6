package cluster

import (
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

func TestSeparateRowsReadAsOneMatrix(t *testing.T) {
	values := points(9, 7, plain)
	rows := slices.Collect(slices.Chunk(values, 7))
	data := DataOfRows(rows)
	require.NoError(t, data.check())
	assert.NoError(t, iotest.TestReader(io.NewSectionReader(data.Source, 0, data.Rows*data.rowBytes()), units.Cast[byte](values)))

	rows[4] = rows[4][:6]
	assert.ErrorContains(t, DataOfRows(rows).check(), "row 4 (from 0) has 6 values, and the first has 7")
	assert.ErrorContains(t, errorOf(data.read(0, 9)), "row 4 of 9", "a row was cut after the view was made")
	assert.ErrorContains(t, DataOfRows(nil).check(), "0 rows")
}
