package gomlx

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/testutil"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/scoriatest"
)

type (
	values = []compute.Value
	graph  = func(f compute.Function, in values) values
)

// open fails the test on a validation message, and on anything that Finalize leaves on the device.
func open(t testing.TB, options ...scoria.Option) (compute.Backend, *scoria.Device) {
	device := scoriatest.Open(t, options...)
	b, err := OnDevice(device)
	require.NoError(t, err)
	t.Cleanup(b.Finalize)
	return b, device
}

func pureGo(t testing.TB) compute.Backend {
	b := must(gobackend.New(""))
	t.Cleanup(b.Finalize)
	return b
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func one(v compute.Value, err error) values { return values{must(v, err)} }

// wholes are small, so that sums and products of them are exact in any type.
func wholes(random *rand.Rand, dtype dtypes.DType, lengths ...int) any {
	b, shape := must(gobackend.New("")), shapes.Make(dtype, lengths...)
	defer b.Finalize()
	flat := dtypes.MakeAnySlice(dtype, shape.Size())
	for _, element := range reflect.ValueOf(flat).Seq2() {
		element.Set(reflect.ValueOf(random.IntN(19) - 9).Convert(element.Type()))
	}
	return must(testutil.FromBuffer(b, must(b.BufferFromFlatData(0, flat, shape))))
}

func compile(b compute.Backend, g graph, parameters ...shapes.Shape) compute.Executable {
	builder := b.Builder("test")
	define(builder.Main(), g, parameters...)
	return must(builder.Compile())
}

func define(f compute.Function, g graph, parameters ...shapes.Shape) compute.Function {
	var in values
	for _, s := range parameters {
		in = append(in, must(f.Parameter("", s, nil)))
	}
	return must(f, f.Return(g(f, in), nil))
}

func run(b compute.Backend, g graph, inputs ...any) []any {
	return must(testutil.Exec(b, inputs, func(f compute.Function, in values) (values, error) { return g(f, in), nil }))
}

func buffers(b compute.Backend, all ...any) (result []compute.Buffer) {
	for _, each := range all {
		result = append(result, must(testutil.ToBuffer(b, each)))
	}
	return result
}

func contents(b compute.Backend, all []compute.Buffer) (result []any) {
	for _, each := range all {
		result = append(result, must(testutil.FromBuffer(b, each)))
	}
	return result
}
