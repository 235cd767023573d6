package matrixfile

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

type memoryFile struct{ *strings.Reader }

func (memoryFile) Close() error { return nil }

func loadText(t *testing.T, name, content string, o Options) (*Matrix, error) {
	return load(t, name, memoryFile{strings.NewReader(content)}, len(content), o)
}

func load(t *testing.T, name string, src source, size int, o Options) (*Matrix, error) {
	in, err := newInput(src, int64(size))
	if err != nil {
		return nil, err
	}
	l, notes, err := readLayout(t.Context(), in, Extension(name), o)
	if err != nil {
		return nil, err
	}
	m := &Matrix{shards: []shard{{layout: l, path: name}}, rows: l.rows, notes: notes}
	m.origin, err = m.findOrigin(t.Context())
	return m, err
}

// checkAnyFile requires a one-line error, or a matrix that reads the same both ways.
func checkAnyFile(t *testing.T, name, content string, o Options) {
	m, err := loadText(t, name, content, o)
	if err != nil {
		require.False(t, strings.ContainsAny(err.Error(), "\r\n"), "%q", err)
		return
	}
	defer func() { require.NoError(t, m.Close()) }()
	if name != "a.parquet" { // which is compressed
		require.LessOrEqual(t, m.Rows()*int64(m.Columns()), int64(len(content)))
	}
	narrowed, narrowErr := readAll(m)
	values, err := m.Float64s()
	if err != nil || slices.ContainsFunc(values, func(v float64) bool { return overflowsFloat32(2 * v) }) {
		return
	}
	require.NoError(t, narrowErr)
	origin := m.Origin()
	for i, v := range values {
		require.Equal(t, float32(v-origin[i%len(origin)]), narrowed[i])
	}
}

func FuzzNpy(f *testing.F) {
	paths, err := filepath.Glob(fixture("*.npy"))
	require.NoError(f, err)
	for _, path := range paths {
		f.Add(readFile(f, path))
	}
	f.Fuzz(func(t *testing.T, content string) { checkAnyFile(t, "a.npy", content, Options{}) })
}

func FuzzFvecs(f *testing.F) {
	f.Add(fvecsRecord(1, 2) + fvecsRecord(3, 4))
	f.Add(fvecsRecord(1) + fvecsRecord(2, 3, 4))
	f.Fuzz(func(t *testing.T, content string) { checkAnyFile(t, "a.fvecs", content, Options{}) })
}

func FuzzParquet(f *testing.F) {
	f.Add(readFile(f, fixture("list.parquet")))
	f.Add(readFile(f, fixture("frame.parquet")))
	f.Fuzz(func(t *testing.T, content string) { checkAnyFile(t, "a.parquet", content, Options{}) })
}

func FuzzSafetensors(f *testing.F) {
	f.Add(readFile(f, fixture("layer.safetensors")), "")
	f.Add(readFile(f, fixture("types.safetensors")), "f2")
	f.Fuzz(func(t *testing.T, content, name string) {
		checkAnyFile(t, "a.safetensors", content, Options{Tensor: name})
	})
}

func FuzzText(f *testing.F) {
	add := func(text string, o Options) {
		f.Add(text, uint8(o.Header), uint8(o.Decimal), strings.Join(o.Ignore, " "))
	}
	for _, c := range sameAsClean {
		add(c.text, c.options)
	}
	for _, c := range refusedText {
		add(c.text, c.options)
	}
	f.Fuzz(func(t *testing.T, content string, header, decimal uint8, ignore string) {
		checkAnyFile(t, "a.csv", content, Options{Header: Header(header % 3), Decimal: Decimal(decimal % 3), Ignore: strings.Fields(ignore)})
	})
}

// FuzzSavedTable saves any numbers in any mix of forms, and requires them back or an error that names an ambiguity.
func FuzzSavedTable(f *testing.F) {
	for form := range uint16(64) {
		f.Add([]byte("any bytes will do for the numbers of a table"), uint8(form), form*67)
	}
	f.Fuzz(func(t *testing.T, numbers []byte, width uint8, form uint16) {
		choose := func(options ...string) string {
			chosen := options[int(form)%len(options)]
			form /= uint16(len(options))
			return chosen
		}
		separator, mark, end := choose(",", ";", "\t", "|", " "), choose(".", ","), choose("\n", "\r\n", "\r", "\n\n")
		title, name, encoding := choose("", "Report"+end), choose("", "x"), choose("", "BOM", "UTF-16")
		columns := int(width%5) + 1
		rows := len(numbers) / (2 * columns)
		if rows == 0 || separator == mark {
			return
		}
		text := title
		if name != "" {
			text += strings.Join(slices.Repeat([]string{name}, columns), separator) + end
		}
		var want []float64
		for row := range slices.Chunk(numbers[:2*rows*columns], 2*columns) {
			var cells []string
			for pair := range slices.Chunk(row, 2) {
				value := float64(int8(pair[0])) / []float64{1, 8, 100, 1000}[pair[1]%4]
				want, cells = append(want, value), append(cells, strings.Replace(strconv.FormatFloat(value, 'f', -1, 64), ".", mark, 1))
			}
			text += strings.Join(cells, separator) + end
		}
		switch encoding {
		case "BOM":
			text = byteOrderMark + text
		case "UTF-16":
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		}
		m, err := loadText(t, "a.csv", text, Options{})
		if err != nil {
			require.Regexp(t, "is ambiguous|could be", err.Error(), "%q", text)
			return
		}
		got, err := m.Float64s()
		require.NoError(t, err)
		// These two readings are documented guesses, and come with a note.
		if !slices.Equal(want, got) || m.Columns() != columns {
			require.Regexp(t, `as the header: "0|use --decimal comma if`, m.Notes(), "%q gave %v", text, got)
		}
	})
}
