package matrixfile

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
)

const cleanText = "1.5,-2,3000\n4,0.25,6\n"

var (
	cleanValues = []float64{1.5, -2, 3000, 4, 0.25, 6}

	withHeader, noHeader = Options{Header: HeaderPresent}, Options{Header: HeaderAbsent}
	withPoint, withComma = Options{Decimal: DecimalPoint}, Options{Decimal: DecimalComma}
)

func ignoring(columns ...string) Options { return Options{Ignore: columns} }

func encoded(e encoding.Encoding) string {
	text, _ := e.NewEncoder().String(cleanText)
	return text
}

// sameAsClean lists spellings of cleanText, with a part of their notes.
var sameAsClean = []struct {
	name, text string
	options    Options
	note       string
}{
	{name: "clean", text: cleanText},
	{name: "CRLF", text: "1.5,-2,3000\r\n4,0.25,6\r\n\x1a", note: "empty row on line 3"},
	{name: "CR", text: "1.5,-2,3000\r4,0.25,6"},
	{name: "BOM", text: byteOrderMark + cleanText},
	{name: "UTF-16", text: encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))},
	{name: "UTF-16BE", text: encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM))},
	{name: "UTF-32", text: encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM))},
	{name: "UTF-32BE", text: encoded(utf32.UTF32(utf32.BigEndian, utf32.UseBOM))},
	{name: "tabs", text: "1.5\t-2\t3000\n4\t0.25\t6\n"},
	{name: "pipes", text: "1.5 | -2 | 3000\n4 | 0.25 | 6\n"},
	{name: "aligned", text: "  1.5   -2  3e+03 \n  4.\t  .25     +6\n"},
	{name: "padded", text: "1.5, \u22122,\t3000\u00a0\n4, 0.25, 6\n"},
	{name: "quoted", text: `"1.5", "-2" ,"3000"` + "\n4,0.25,6"},
	{name: "trailing separators", text: "1.5,-2,3000,\n4,0.25,6,,\n"},
	{name: "decimal commas", text: "1,5;-2;3000\n4;0,25;6\n", note: "Read commas as decimal marks, as on line 1."},
	{name: "decimal commas and spaces", text: "1,5 -2,0 3000,0\n4,0 0,25 6,0\n", note: "Read commas"},
	{name: "quoted decimal commas", text: "\"1,5\",-2,3000\n4,\"0,25\",6\n", note: "Read commas"},
	{name: "mark shown later", text: "1,500;-2;3000\n4;0,25;6\n", note: "as on line 2."},
	{name: "thousands", text: "1,5;-2;3.000,0\n4;0,25;6\n", note: "thousands separators"},
	{name: "thousands spaces", text: "1.5\t-2\t3 000\n4\t0.25\t6\n", note: "thousands separators"},
	{"thousands by option", "1.5;-2;3,000\n4;0.25;6\n", withPoint, "thousands separators"},
	{name: "sep line", text: "sep=:\n1.5:-2:3000\n4:0.25:6\n", note: `separator ":" from line 1`},
	{name: "comments", text: "# one\n1.5,-2,3000\n  #4,4,4\n4,0.25,6\n", note: "Skipped 2 comments, the first on line 1."},
	{name: "empty rows", text: "\n1.5,-2,3000\n,,\n \n4,0.25,6\n", note: "Skipped 3 empty rows, the first on line 1."},
	{name: "header", text: "a,b,c\n" + cleanText, note: `Took line 1 as the header: "a,b,c".`},
	{name: "header over two lines", text: "\"a\n\"\"m\"\"\",b,c\n" + cleanText, note: "Took line 1"},
	{name: "two lines and semicolons", text: "\"a\nm\";b;c\n1.5;-2;3000\n4;0.25;6\n", note: "Joined lines into 1 row, the first on line 1"},
	{name: "title", text: "Report; final,,\n\na,b,c\n" + cleanText, note: `Skipped text above the data: line 1 "Report; final".`},
	{name: "title with a number", text: "Exported,2024\n" + cleanText, note: "Skipped text above"},
	{name: "spaced title", text: "Run 7\n1.5 -2 3000\n4 0.25 6\n", note: `line 1 "Run 7"`},
	{"title without header", "Report\n" + cleanText, noHeader, "Skipped text above"},
	{"names with spaces", "a b  c d  e\n1.5 -2 3000\n4 0.25 6\n", withHeader, "Took line 1"},
	{name: "pandas index", text: ",a,b,c\n7,1.5,-2,3000\n3,4,0.25,6\n", note: "Left out column 1 as a row index"},
	{name: "pandas defaults", text: ",0,1,2\n0,1.5,-2,3000\n1,4,0.25,6\n", note: "Left out column 1 as a row index"},
	{name: "pandas saved twice", text: ",Unnamed: 0,a,b,c\n0,0,1.5,-2,3000\n1,1,4,0.25,6\n", note: "Left out column 2"},
	{name: "pandas without index", text: "0,1,2\n1.5,-2.0,3000.0\n4.0,0.25,6.0\n", note: `Took line 1 as the header: "0,1,2".`},
	{name: "pandas aligned", text: "     0     1     2\n0  1.5    -2  3000\n1    4  0.25     6", note: "row index"},
	{name: "R", text: "\"a\" \"b\" \"c\"\n\"1\" 1.5 -2 3000\n\"2\" 4 0.25 6\n", note: "row index"},
	{name: "empty first column", text: ",1.5,-2,3000\n,4,0.25,6\n", note: "Left out the empty column 1."},
	{"numeric header", "Title\n7,3,9\n" + cleanText, withHeader, "Took line 2"},
	{"comment as header", "# a,b,c\n" + cleanText, withHeader, "comment on line 1"},
	{"ignore", "id,a,b,c,kind\n7,1.5,-2,3000,\"x, y\"\n8,4,0.25,6,\n", ignoring("KIND", "1"), `Ignored column 1 ("id"), column 5 ("kind").`},
	{"stray quotes", "\"Big\" shop\t1.5\t-2\t3000\n12\" disk\t4\t\"0.25\"\t6\n", ignoring("1"), "Ignored column 1"},
	{"quoted cells and blanks", `"a b" "1,5" "-2,0" "3000,0"` + "\n" + `"c" "4,0" "0,25" "6,0"`, ignoring("1"), "Read commas"},
	{"columns", "id,a,b,kind,c\n7,1.5,-2,x,3000\n8,4,0.25,y,6\n", choosing("a", "B", "5"), "Took line 1"},
	{name: "comment with a blank name", text: "# ,b,c\n" + cleanText, note: "comment on line 1"},
	{name: "Windows-1252 thousands", text: "1,5;-2;3\xa0000\n4;0,25;6\n", note: "thousands separators"},
	{"ignore by comment name", "# id a b c\n7 1.5 -2 3000\n8 4 0.25 6\n", ignoring("id"), "Ignored column 1"},
	{"ignore by Latin-1 name", "caf\xe9;a;b;c\nsite 1;1.5;-2;3000\nsite 2;4;0.25;6\n", ignoring("café"), "Ignored column 1"},
	{"ignore empty last column", "a,b,c,d\n1.5,-2,3000,\n4,0.25,6,\n", ignoring("d"), "Ignored column 4"},
	{"ignore sparse last column", "1.5,-2,3000,\n4,0.25,6,late\n", ignoring("4"), "Ignored column 4"},
	{"ignore by position", ",0,1,2\n0,1.5,-2,3000\n1,4,0.25,6\n", ignoring("1"), "as a position from 1, not as the name of column 3"},
	{"total that is not last", "total,1.5,-2,3000\nword,4,0.25,6\n", ignoring("1"), "Ignored column 1"},
}

func TestTextSpellings(t *testing.T) {
	for _, c := range sameAsClean {
		t.Run(c.name, func(t *testing.T) {
			m := open(t, writeFile(t, "a.csv", c.text), c.options)
			assertMatrix(t, m, 3, cleanValues)
			if c.note == "" {
				assert.Empty(t, m.Notes())
			} else {
				assert.Contains(t, strings.Join(m.Notes(), " "), c.note)
			}
		})
	}
}

func TestTextReadings(t *testing.T) {
	for _, c := range []struct {
		text    string
		options Options
		columns int
		want    []float64
		note    string
	}{
		{"7", Options{}, 1, []float64{7}, ""},
		{"sepal length\n1.5\n2\n", Options{}, 1, []float64{1.5, 2}, "sepal length"},
		{"1,2,3\n4,5,6\n", Options{}, 3, []float64{1, 2, 3, 4, 5, 6}, ""},
		{"0,1,2\n3,4,5\n", noHeader, 3, []float64{0, 1, 2, 3, 4, 5}, ""},
		{"0,1\n3,-4\n", Options{}, 2, []float64{0, 1, 3, -4}, "use --header yes if it names the columns"},
		{"1,5\n2,25\n", Options{}, 2, []float64{1, 5, 2, 25}, "use --decimal comma if they are single numbers"},
		{"2019,2020\n3,-4\n", Options{}, 2, []float64{2019, 2020, 3, -4}, "use --header yes if it names the columns"},
		{"400,410,420\n3,-4,5\n", Options{}, 3, []float64{400, 410, 420, 3, -4, 5}, "use --header yes if it names the columns"},
		{"7,3\n0.5,1.5\n", Options{}, 2, []float64{7, 3, 0.5, 1.5}, "use --header yes if it names the columns"},
		{"t\tx\n\"a\t1\nb\t2\n12\"\t3\n", ignoring("t"), 1, []float64{3}, "Joined lines into 1 row, the first on line 2"},
		{"x,y\n1,05\n", Options{}, 2, []float64{1, 5}, "header"},
		{"1,5\n2,05\n", withPoint, 2, []float64{1, 5, 2, 5}, ""},
		{"x\n1,5\n2,05\n", withComma, 1, []float64{1.5, 2.05}, "header"},
		{"0,48 120\n", withComma, 2, []float64{0.48, 120}, ""},
		{"0,48 120\n", withPoint, 2, []float64{0, 48120}, "thousands"},
		{"1.234,5.678\n", Options{}, 2, []float64{1.234, 5.678}, ""},
		{"1.234;5.678\n", withComma, 2, []float64{1234, 5678}, "thousands"},
		{"1700000000.25\n1700000001.5\n", Options{}, 1, []float64{1700000000.25, 1700000001.5}, ""},
	} {
		t.Run(c.text, func(t *testing.T) {
			m := open(t, writeFile(t, "a", c.text), c.options)
			assertMatrix(t, m, c.columns, c.want)
			assert.Contains(t, strings.Join(m.Notes(), " "), c.note)
		})
	}
	assertMatrix(t, open(t, fixture("savetxt.txt"), Options{}), 3, generated['f'])
}

var refusedText = []struct {
	text    string
	options Options
	want    string
}{
	{text: "\n# nothing\n", want: "has no rows, only empty lines or comments"},
	{text: encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)), want: "UTF-16 with no byte order mark; save text as UTF-8"},
	{text: encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)), want: "UTF-16 with no byte order mark"},
	{text: "a,b\n", want: "has no numbers up to line 1"},
	{"1,2,3\n", withHeader, "has no rows below the header on line 1"},
	{"a,b,c\n" + cleanText, noHeader, `line 1, column 1: "a" is not a number`},
	{text: cleanText + "7,8\n", want: "line 3, column 3: the row has 2 cells, but line 1 has 3"},
	{text: cleanText + "7,8,9,10\n", want: "line 3, column 4: the row has 4 cells, but line 1 has 3"},
	{text: "7,8\n" + cleanText, want: "line 1, column 3: the row has 2 cells, but line 2 has 3; start the line with #"},
	{text: "7,x\n" + cleanText, want: "line 1, column 3: the row has 2 cells"},
	{text: "7,,9\n" + cleanText, want: "line 1, column 2: the cell is empty"},
	{text: "a,b,c\n1,2,\n3,4,\n", want: `line 2, column 3 ("c"): the cell is empty`},
	{text: "1\t2\t3\n4\t\t6\n", want: "line 2, column 2: the cell is empty"},
	{text: "7,8x,9\n" + cleanText, want: `line 1, column 2: "8x" is not a number; correct it, remove the row or use --ignore 2, or --header yes`},
	{text: "1.2x\n3\n4\n", want: `line 1, column 1: "1.2x" is not a number`},
	{"a,1.2x\nb,3\nc,4\n", ignoring("1"), `line 1, column 2: "1.2x" is not a number`},
	{text: "nan,NA,-inf\n" + cleanText, want: `line 1, column 1: "nan" is not a finite number`},
	{text: cleanText + "#N/A,1,2\n", want: `line 3, column 1: "#N/A" is not a finite number`},
	{text: cleanText + "1,0x1p3,2\n", want: `"0x1p3" is not a number`},
	{text: cleanText + "1,\"1\"2,2\n", want: `line 3, column 2: "\"1\"2" is not a number`},
	{text: cleanText + "1,2,1e39\n", want: `line 3, column 3: "1e39" is beyond the range of float32`},
	{text: cleanText + "1,\"2,3\n4,5,6\n", want: "line 3: a quote is never closed"},
	{text: "\"a\nb\",c\n1,x\n2,3\n", want: `line 3, column 2 ("c"): "x"`},
	{text: strings.Repeat("1,,2\n", maxSampleRows) + "1,5,2\n", want: `line 1001, column 2: "5" is in a column that is empty above`},
	{"t\tx\nz\t0\n\"a\t1\nb\t2\n12\" single\t3\n", ignoring("t"), "line 3: a quote is never closed, or runs to the middle of a cell"},
	{"country,1990,2000,2010\nA,1.5,2.5,7.1\nB,3.5,4.2,8.1\n", ignoring("1"), "could be column names or a row of data"},
	{",2019,2020\nA,1,2\nB,3,4\n", ignoring("1"), "could be column names or a row of data"},
	{text: "0,1,2\n3,4,5\n", want: `line 1: "0,1,2" could be column names or a row of data; use --header yes or --header no`},
	{text: "2019,2020,2021\n1.5,2.5,3.5\n", want: "could be column names or a row of data"},
	{text: "1,5\n2,05\n", want: `line 1: "1,5" could be two columns or one number with a decimal comma; use --decimal`},
	{text: "1,5\n2\n3,5\n", want: "could be two columns or one number"},
	{text: "x\n1,5\n3,5\n", want: `line 2: "1,5" could be two columns`},
	{text: "1,234\t5\n", want: `line 1, column 1: "1,234" is ambiguous; use --decimal point to read it as 1234 or --decimal comma to read it as 1.234`},
	{text: "0,48 120\n1,5 300\n", want: `line 1: "0,48 120" could be split at commas or at spaces; use --decimal`},
	{text: "1.234;5\n", want: `"1.234" is ambiguous`},
	{text: "1.234\t2,5\n", want: `"1.234" is ambiguous`},
	{text: "1.5;2\n3;4,5\n", want: `line 2, column 2: "4,5" has a decimal comma, but line 1 has a decimal point`},
	{"1.5;2\n", withComma, `"1.5" is not a number with --decimal comma`},
	{"a,1,2\nb,3,4\nTotal,4,6\n", ignoring("1"), `line 3, column 1: label "Total" in the last row looks like a summary`},
	{cleanText, ignoring("id"), `--ignore "id" matches no column: there is no header, so use a number from 1 to 3`},
	{"a,b,c\n" + cleanText, ignoring("4"), `--ignore "4" matches no column; use a number from 1 to 3 or one of "a", "b", "c"`},
	{cleanText, ignoring("1", "2", "3"), "no column is left to read"},
}

func TestTextRefusals(t *testing.T) {
	for _, c := range refusedText {
		t.Run(c.want, func(t *testing.T) { assertRefused(t, writeFile(t, "a.csv", c.text), c.options, c.want) })
	}
}

func TestTextLimits(t *testing.T) {
	assertRefused(t, writeFile(t, "a", strings.Repeat("1,", maxColumns+2)), Options{}, "line 1 has more than the limit of 1048576 columns")
	assertRefused(t, writeFile(t, "a", "1\n"+strings.Repeat("1", maxRecordSize+1)), Options{}, "line 2 is longer than the limit of 64 MiB")
}

func TestRowNumbersAreNoted(t *testing.T) {
	var text strings.Builder
	for i := range 20 {
		fmt.Fprintf(&text, "%d,%d.5\n", i+1, i%3)
	}
	m := open(t, writeFile(t, "a", text.String()), Options{})
	assert.Equal(t, []string{m.Name() + ": Kept column 1, which looks like row numbers; use --ignore 1 to leave it out."}, m.Notes())
}

func TestDigits(t *testing.T) {
	m := open(t, "../../../testdata/digits/digits.csv", Options{})
	assert.EqualValues(t, 1797, m.Rows())
	assert.Equal(t, make([]float64, 64), m.Origin())
	assert.Empty(t, m.Notes())
}

func TestProgressAndCancellation(t *testing.T) {
	text := strings.Repeat(cleanText, 50_000)
	path := writeFile(t, "a.csv", text)
	var reports []int64
	open(t, path, Options{Progress: func(done, total int64) {
		assert.EqualValues(t, len(text), total)
		reports = append(reports, done)
	}})
	assert.IsIncreasing(t, reports)
	assert.EqualValues(t, len(text), reports[len(reports)-1])

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Open(ctx, path, Options{Progress: func(int64, int64) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestNumbersAgreeWithStrconv(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{1,10}(\.[0-9]{1,10})?(e-?[0-9]{1,2})?`).Draw(t, "text")
		want, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err)
		for _, mark := range []Decimal{DecimalPoint, DecimalComma} {
			got, _, ok := parseNumber(strings.Replace(text, ".", string(mark.sign()), 1), mark)
			require.True(t, ok)
			require.Equal(t, want, got)
		}
	})
}

func TestTextThatShrinks(t *testing.T) {
	path := writeFile(t, "a.csv", strings.Repeat(cleanText, 50_000))
	// The cut is at the end of a row, so what is left would pass for a whole table.
	cut := func(int64, int64) { require.NoError(t, os.Truncate(path, 25_000*int64(len(cleanText)))) }
	assertRefused(t, path, Options{Progress: cut}, "became shorter")
}
