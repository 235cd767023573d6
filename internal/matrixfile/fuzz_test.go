package matrixfile

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// checkAnyFile requires a one-line error, or a matrix that reads the same both ways.
func checkAnyFile(t *testing.T, name, content string, o Options) {
	m, err := load(t.Context(), name, &spool{memory: []byte(content)}, int64(len(content)), o)
	if err != nil {
		require.False(t, strings.ContainsAny(err.Error(), "\r\n"), "%q", err)
		return
	}
	defer func() { require.NoError(t, m.Close()) }()
	require.LessOrEqual(t, m.Rows()*int64(m.Columns()), int64(len(content)))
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
