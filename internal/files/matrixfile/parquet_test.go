package matrixfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func choosing(columns ...string) Options { return Options{Columns: columns} }

func notesOf(m *Matrix) string { return strings.Join(m.Notes(), "\n") }

func TestParquetFindsItsMatrix(t *testing.T) {
	list := open(t, fixture("list.parquet"), Options{})
	assertMatrix(t, list, 3, generated['f'])
	assert.Contains(t, notesOf(list), `Read the only list of numbers, "embedding", and left out "id", "text"`)

	frame := open(t, writeFile(t, "unnamed", readFile(t, fixture("frame.parquet"))), Options{})
	assertMatrix(t, frame, 3, generated['f'])
	assert.Contains(t, notesOf(frame), `left out "name", "__index_level_0__"`)
	assertMatrix(t, open(t, fixture("frame.parquet"), ignoring("y")), 2, []float64{0, -2, 100, -128})
	assert.Contains(t, notesOf(open(t, fixture("summed.parquet"), Options{})), "Kept row 2 (from 0), which has the sums or means")
}

func TestParquetTypes(t *testing.T) {
	for columns, want := range map[string][]float64{
		"half": generated['f'], "double": generated['f'], "bytes": generated['i'],
		"u32 u64":         {1, 1, 1<<32 - 1, 1 << 63},
		"flag price":      {1, -1.25, 0, 300.5},
		"point.x point.y": {1.5, -2, 3, 4},
		"half flag":       {0, 1.5, -2, 1, 100, 0.25, -128, 0},
	} {
		assertMatrix(t, open(t, fixture("types.parquet"), choosing(strings.Fields(columns)...)), len(want)/2, want)
	}
}

func TestParquetPages(t *testing.T) {
	want := make([]float64, 300*7)
	for i := range want {
		want[i] = float64(i % 50)
	}
	assertMatrix(t, open(t, fixture("pages1.parquet"), Options{}), 7, want)
	assertMatrix(t, open(t, fixture("pages2.parquet"), Options{}), 7, want)
}

func TestParquetRefusals(t *testing.T) {
	types := fixture("types.parquet")
	assertRefused(t, types, Options{}, `has 5 columns of lists; choose one with --column: "half", "double", "bytes"`)
	for column, want := range map[string]string{
		"day":    `("day") holds neither numbers nor lists of numbers`,
		"nested": "holds neither numbers nor lists of numbers",
		"ragged": `row 1 (from 0), column "ragged" has 1 value, but row 0 has 2`,
		"holed":  `row 1 (from 0), column "holed" is null or empty, or has a null in it`,
		"nan":    `row 1 (from 0), column "nan" has NaN`,
		"vector": `--column "vector" matches no column; use a number from 1 to 14 or one of "half"`,
	} {
		assertRefused(t, types, choosing(column), want)
	}
	assertRefused(t, fixture("list.parquet"), ignoring("id", "embedding"), `has no column of numbers or of lists of numbers, only "text"`)
	assertRefused(t, fixture("no-rows.parquet"), Options{}, "holds no values")
	whole := readFile(t, fixture("list.parquet"))
	assertRefused(t, writeFile(t, "a", whole[:len(whole)-9]), Options{}, "cannot be read as Parquet, so it may be cut short")
}
