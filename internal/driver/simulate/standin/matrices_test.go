package standin_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate/standin"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
)

// The numbers of product.comp.
const (
	regionBytes, strideBytes                  = 2048, 80
	assumesOrder, misaligned, outside, uneven = 1, 2, 3, 4
)

type product struct {
	card, item string
	lanes      int
	shape      standin.Shape
	byColumns  bool
}

var square, narrow, low = standin.Shape{M: 16, N: 16, K: 16}, standin.Shape{M: 16, N: 8, K: 16}, standin.Shape{M: 8, N: 16, K: 16}

// element is a small whole number, so that all sums are exact even in f16.
func element(matrix, row, column uint32) float32 {
	return float32(int((matrix*256+row*16+column+1)*2654435761>>16%9) - 4)
}

func (p product) fill(region []byte, rows, columns uint32, inHalves bool, value func(row, column uint32) float32) {
	for row := range rows {
		for column := range columns {
			line, index := row, column
			if p.byColumns {
				line, index = column, row
			}
			if x := value(row, column); inHalves {
				binary.LittleEndian.PutUint16(region[line*strideBytes+2*index:], float16.Fromfloat32(x).Bits())
			} else {
				binary.LittleEndian.PutUint32(region[line*strideBytes+4*index:], math.Float32bits(x))
			}
		}
	}
}

func (p product) run(c *card, mistake uint32) (want, got []uint32, err error) {
	s, input := p.shape, make([]uint32, 3*regionBytes/4)
	for i, size := range [][2]uint32{{s.M, s.K}, {s.K, s.N}, {s.M, s.N}} {
		p.fill(units.Cast[byte](input)[i*regionBytes:], size[0], size[1], i < 2 || p.item == "f16",
			func(row, column uint32) float32 { return element(uint32(i), row, column) })
	}
	want = make([]uint32, 2*regionBytes/4)
	for i := range 2 {
		p.fill(units.Cast[byte](want)[i*regionBytes:], s.M, s.N, i == 1 || p.item == "f16", func(row, column uint32) float32 {
			total := element(2, row, column) + 1
			for k := range s.K {
				total += 2 * element(0, row, k) * element(1, k, column)
			}
			return total
		})
	}
	got, err = c.run("product_"+p.item, p.lanes, input, len(want), uint32(p.lanes), s.M, s.N, s.K, oneIf(p.byColumns), mistake)
	return want, got, err
}

func TestMatricesAgreeWithTheHost(t *testing.T) {
	for _, p := range []product{
		{"amd", "uvec4", 64, square, false},
		{"amd", "f16", 32, square, true},
		{"nvidia", "float", 32, square, false},
		{"nvidia", "vec4", 32, narrow, true},
		{"nvidia-16x8", "f16", 32, narrow, false},
		{"intel-arc", "uint", 16, low, true},
		{"intel-arc", "uvec4", 32, low, false},
	} {
		t.Run(fmt.Sprint(p), func(t *testing.T) {
			card := openCard(t, p.card)
			want, got, err := p.run(card, 0)
			require.NoError(t, err)
			assert.Equal(t, want, got)
			assert.Equal(t, p.shape, card.Layer.Kernels()[0].Product)
		})
	}
}

func TestAssumingAnOrderOfElementsGivesAWrongAnswer(t *testing.T) {
	p := product{"amd", "float", 32, square, false}
	want, got, err := p.run(openCard(t, p.card), assumesOrder)
	require.NoError(t, err)
	assert.NotEqual(t, want, got)
	assert.ElementsMatch(t, want, got, "the elements are right, and only misplaced")

	// The driver's own matrices forgive it.
	p.lanes, p.shape = standin.Octet, standin.Shape{M: 8, N: 8, K: 8}
	want, got, err = p.run(&card{Rig: testrig.Open(t), t: t}, assumesOrder)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestMisuseOfMatricesIsNamed(t *testing.T) {
	p := product{"intel-arc", "uint", 16, low, false}
	card := openCard(t, p.card)
	for mistake, message := range map[uint32]string{misaligned: "no multiple of 16 bytes", outside: "past the end", uneven: "differs within the subgroup"} {
		_, _, err := p.run(card, mistake)
		require.NoError(t, err)
		assert.Regexp(t, `^\[simulate: in product_uint, .*`+message, fmt.Sprint(card.takeMisuses()))
	}
	p.shape = square
	_, _, err := p.run(card, 0)
	assert.Error(t, err)
	assert.Contains(t, fmt.Sprint(card.takeMisuses()), "A of 16×16 is not offered: the shapes are [8×16×16]")
}
