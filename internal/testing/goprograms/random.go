package goprograms

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Random returns the files of a package with so many kernels. Its test compares each on a device with the Go compiler's code.
// No kernel fails a check, or depends on the width of int, on rounding, or on an order that Go leaves open.
func Random(seed uint64, kernels int) map[string]string {
	var source, tests strings.Builder
	for n := range kernels {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(n))), record: fmt.Sprint("record", n)}
		source.WriteString(g.kernel(n))
		fmt.Fprintf(&tests, "\tcompare(t, dev, \"kernel%d\", Kernel%[1]d.Run, Kernel%[1]d.OnCPU)\n", n)
	}
	return map[string]string{"kernels.go": prelude + source.String(), "kernels_test.go": fmt.Sprintf(harness, tests.String())}
}

// generator writes one kernel and its functions.
type generator struct {
	*rand.Rand
	record    string
	fields    []variable
	functions []function
	names     int

	// These are of the function that is being written.
	variables []variable
	targets   []*target
	results   []string
	// turns is how often the code that is being written may run.
	turns int
}

// variable is a number, an array or a slice of them, or a record. Its name may be any expression.
type variable struct {
	name, of string
	length   int // of an array
	// isSlice says that its length is known only at run time, and is not zero.
	isSlice, isFixed bool
}

type function struct {
	call                string // the name, after a dot for a method
	parameters, results []string
	pointsTo            string
}

func pick[T any](g *generator, all ...T) T { return all[g.IntN(len(all))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) fresh(stem string) string {
	g.names++
	return fmt.Sprint(stem, g.names)
}

func (g *generator) kernel(n int) string {
	text := "\ntype " + g.record + " struct {\n"
	for range 2 + g.IntN(6) {
		f := variable{name: g.fresh("F"), of: g.integer(), length: pick(g, 0, 0, 0, 2, 3, 4)}
		g.fields, text = append(g.fields, f), text+f.name+" "+f.spelled()+"\n"
	}
	text += "}\n"
	for range 2 {
		text += g.function()
	}
	g.variables, g.results, g.turns = []variable{{name: "given", of: g.record}, {name: "out[i]", of: g.record}, {name: "in[i]", of: g.record, isFixed: true}}, nil, 1
	directives := "//scoria:kernel workgroup=" + pick(g, "16", "64") + pick(g, "", "\n//scoria:unchecked") + pick(g, "", "\n//scoria:rows in out traces")
	return text + fmt.Sprintf("\n%s\nfunc kernel%d(t gpu.Thread, given %s, in, out []%[3]s, traces []uint32) {\ni := t.Item()\nif i >= len(in) {\nreturn\n}\ntrace := &traces[i]\n%s}\n",
		directives, n, g.record, g.block(7, 3))
}

func (v variable) spelled() string {
	if v.length > 0 {
		return fmt.Sprintf("[%d]%s", v.length, v.of)
	}
	return v.of
}

func (g *generator) function() string {
	f, head := function{call: g.fresh(g.record + "f"), pointsTo: g.integer()}, "func "
	g.variables, g.turns = []variable{{name: "(*p)", of: f.pointsTo}}, 4
	if head += f.call; g.oneIn(2) {
		star := pick(g, "", "*")
		head, f.call = "func (r "+star+g.record+") "+f.call, "."+f.call
		g.variables = append(g.variables, variable{name: "(" + star + "r)", of: g.record, isFixed: true})
	}
	parameters, results, areNamed := []string{"trace *uint32", "p *" + f.pointsTo}, []string(nil), g.oneIn(2)
	for range 1 + g.IntN(2) {
		v := variable{name: g.fresh("a"), of: g.integer()}
		f.parameters, parameters, g.variables = append(f.parameters, v.of), append(parameters, v.name+" "+v.of), append(g.variables, v)
	}
	for range 1 + g.IntN(2) {
		v := variable{of: g.integer()}
		if areNamed {
			v.name = g.fresh("r")
			g.variables = append(g.variables, v)
		}
		f.results, results = append(f.results, v.of), append(results, v.name+" "+v.of)
	}
	g.results = f.results
	text := fmt.Sprintf("\n%s(%s) (%s) {\n%s%s}\n", head, strings.Join(parameters, ", "), strings.Join(results, ", "), g.block(2, 2), g.returning())
	g.functions = append(g.functions, f)
	return text
}

const prelude = `package user

import (
	"math/bits"

	"github.com/scoria-gpu/scoria/gpu"
)

var _ = bits.Len8

type integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

type level int16

// note makes the order of the calls show.
func note[T integer](trace *uint32, x T) T {
	*trace = *trace*31 + uint32(x) + uint32(uint64(x)>>32)
	return x
}

func upTo(n uint8) func(func(uint8) bool) {
	return func(yield func(uint8) bool) {
		for i := range n {
			if !yield(i) {
				return
			}
		}
	}
}
`

const harness = `package user

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const items = 100

// records are in runs of equal bytes, so that the ends of each type's range come up.
func records[R any](random *rand.Rand) []R {
	all, next := make([]R, items), byte(0)
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&all[0])), items*unsafe.Sizeof(all[0]))
	for i := range bytes {
		if random.IntN(2) == 0 {
			next = []byte{0, 0, 1, 0x7f, 0x80, 0xff, byte(random.Uint32()), byte(random.Uint32())}[random.IntN(8)]
		}
		bytes[i] = next
	}
	return all
}

func from[T any](t *testing.T, dev *scoria.Device, values []T) *scoria.Buffer[T] {
	b, err := scoria.From(dev, values)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func holds[T comparable](t *testing.T, b *scoria.Buffer[T], want []T) {
	got := slices.Clone(want)
	require.NoError(t, b.Read(t.Context(), got))
	for i := range want {
		require.Equal(t, want[i], got[i], "item %%d", i)
	}
}

func compare[R comparable](t *testing.T, dev *scoria.Device, name string,
	run func(context.Context, *scoria.Device, pipeline.Grid, R, scoria.ViewOf[R], scoria.ViewOf[R], scoria.ViewOf[uint32]) error,
	onCPU func(context.Context, pipeline.Grid, R, []R, []R, []uint32) error) {
	t.Run(name, func(t *testing.T) {
		random, grid := rand.New(rand.NewPCG(1, 2)), scoria.Items(items)
		given, in, out, traces := records[R](random)[0], records[R](random), records[R](random), make([]uint32, items)
		outThere, tracesThere := from(t, dev, out), from(t, dev, traces)
		require.NoError(t, run(t.Context(), dev, grid, given, from(t, dev, in), outThere, tracesThere))
		require.NoError(t, onCPU(t.Context(), grid, given, in, out, traces))
		holds(t, outThere, out)
		holds(t, tracesThere, traces)
	})
}

func Test(t *testing.T) {
	dev := scoriatest.Open(t)
%s}
`
