package onnx

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	_ "github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/onnx-gomlx/onnx/parser"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gomlx"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// backendOn is the pure-Go one for a nil device.
func backendOn(t testing.TB, device *scoria.Device) compute.Backend {
	backend, err := compute.NewWithConfig("go")
	if device != nil {
		backend, err = gomlx.OnDevice(device)
	}
	require.NoError(t, err)
	t.Cleanup(backend.Finalize)
	return backend
}

func fileIn(t testing.TB, variable string) string {
	if os.Getenv(variable) == "" {
		t.Skip(variable, " names no file; make test-gomlx sets it")
	}
	return os.Getenv(variable)
}

// nodeCase is a line from testdata/cases.py.
type nodeCase struct {
	Name            string
	Model           []byte
	Inputs, Outputs []array
}

type array struct {
	Type  string
	Shape []int
	Bytes []byte
}

func (a array) tensor() *tensors.Tensor {
	t := tensors.FromShape(shapes.Make(dtypes.MapOfNames[a.Type], a.Shape...))
	if len(a.Bytes) > 0 {
		_ = t.MutableBytes(func(bytes []byte) { copy(bytes, a.Bytes) }) // a new tensor has no error
	}
	return t
}

func numbersOf(t *tensors.Tensor) (all []float64, err error) {
	if t.Size() == 0 {
		return nil, nil
	}
	err = t.ConstFlatData(func(flat any) {
		for _, v := range reflect.ValueOf(flat).Seq2() {
			switch x := v.Interface().(type) {
			case bool:
				all = append(all, map[bool]float64{true: 1}[x])
			case interface{ Float32() float32 }:
				all = append(all, float64(x.Float32()))
			default:
				all = append(all, v.Convert(reflect.TypeFor[float64]()).Float())
			}
		}
	})
	return all, err
}

func compare(want, got *tensors.Tensor) error {
	w, _ := numbersOf(want)
	g, err := numbersOf(got)
	if err != nil || !want.Shape().Equal(got.Shape()) {
		return fmt.Errorf("it gives %v in the place of %v: %w", got.Shape(), want.Shape(), err)
	}
	for i := range w {
		isSame := g[i] == w[i] || math.IsNaN(g[i]) && math.IsNaN(w[i])
		if isNear := !math.IsInf(w[i], 0) && math.Abs(g[i]-w[i]) <= 1e-5+1e-3*math.Abs(w[i]); !isSame && !isNear {
			return fmt.Errorf("element %d is %v, not %v", i, g[i], w[i])
		}
	}
	return nil
}

// check gives the inputs after so many as constants, as the importer needs axes and shapes to be.
func (c nodeCase) check(backend compute.Backend, given int) (err error) {
	defer func() {
		switch cause := recover().(type) { // which is how GoMLX reports some errors
		case nil:
		case error:
			err = cause
		default:
			err = fmt.Errorf("%v", cause)
		}
	}()
	m, err := parser.Parse(c.Model)
	if err != nil {
		return err
	}
	names, _ := m.Inputs()
	arguments, constants := []any(nil), map[string]any{}
	for i, input := range c.Inputs {
		if i < given {
			arguments = append(arguments, input.tensor())
		} else {
			constants[names[i]] = input.tensor()
		}
	}
	function, err := Load(backend, m.WithInputsAsConstants(constants), names[:given]...)
	if err != nil {
		return err
	}
	defer function.Finalize()
	results, err := function.Call(arguments...)
	for i := 0; i < len(c.Outputs) && err == nil; i++ {
		err = compare(c.Outputs[i].tensor(), results[i])
	}
	return err
}

func TestNodeCasesPassWhereTheyPassInPureGo(t *testing.T) {
	file, err := os.Open(fileIn(t, "SCORIA_TEST_ONNX_CASES"))
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	ours, theirs, passed, due := backendOn(t, scoriatest.Open(t)), backendOn(t, nil), 0, 0
	for lines := json.NewDecoder(file); lines.More(); {
		var c nodeCase
		require.NoError(t, lines.Decode(&c))
		ways := slices.Compact([]int{len(c.Inputs), min(len(c.Inputs), 1), 0})
		way := slices.IndexFunc(ways, func(given int) bool { return c.check(theirs, given) == nil })
		if way < 0 {
			continue
		}
		due++
		err := c.check(ours, ways[way])
		for _, given := range ways[way+1:] { // the pure-Go backend can also take shapes as data
			if compute.IsNotImplemented(err) {
				err = c.check(ours, given)
			}
		}
		if assert.NoError(t, err, c.Name) {
			passed++
		}
	}
	t.Logf("%d cases pass, of the %d that pass in pure Go", passed, due)
	assert.GreaterOrEqual(t, passed, 850)
}
