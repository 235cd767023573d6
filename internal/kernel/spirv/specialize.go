package spirv

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"

	"github.com/x448/float16"
)

// Specialize returns a module whose specialization constants have other values, by id. Each is a Go bool or number that the constant's type can hold.
func Specialize(code []byte, values map[uint32]any) ([]byte, error) {
	p, all, err := parse(code)
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for id, in := range p.specializable {
		value, given := values[id]
		if ids = append(ids, id); !given {
			continue
		}
		t, bits, fits := p.definition(in.resultType), uint64(0), false
		kind, v := "bool", reflect.ValueOf(value)
		if t.op == opTypeInt || t.op == opTypeFloat {
			kind = scalarOf(t, "", 0).Type
			bits, fits = bitsOf(v, t)
		} else if fits = v.Kind() == reflect.Bool; fits && in.op != opSpecConstant {
			all[in.at] = all[in.at]&^0xffff | uint32(opSpecConstantFalse-truth(v.Bool()))
		}
		if !fits {
			return nil, fmt.Errorf("the specialization constant %s has the type %s, which cannot hold %T(%[3]v)", described(id, p.names[member{in.result, whole}]), kind, value)
		}
		copy(in.operands[2:], []uint32{uint32(bits), uint32(bits >> 32)})
	}
	for _, id := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(ids, id) {
			return nil, LacksConstant(id, ids)
		}
	}
	return bytesOf(all), nil
}

// LacksConstant is the error for an id that is not among a module's.
func LacksConstant(id uint32, ids []uint32) error {
	return fmt.Errorf("it has no specialization constant %d: its ids are %v", id, slices.Compact(slices.Sorted(slices.Values(ids))))
}

func described(id uint32, name string) string {
	if name == "" {
		return fmt.Sprint(id)
	}
	return fmt.Sprintf("%d (%s)", id, name)
}

// bitsOf converts as Go converts a constant: a float is rounded, and an integer must be exact. Narrow signed ones are extended.
func bitsOf(v reflect.Value, t instruction) (bits uint64, fits bool) {
	width := t.operands[1]
	if !v.CanInt() && !v.CanUint() && !v.CanFloat() {
		return 0, false
	}
	if t.op == opTypeFloat {
		f := v.Convert(reflect.TypeFor[float64]()).Float()
		switch half := float16.Fromfloat32(float32(f)); width {
		case 64:
			return math.Float64bits(f), true
		case 32:
			return uint64(math.Float32bits(float32(f))), math.IsInf(f, 0) == math.IsInf(float64(float32(f)), 0)
		default: // a third operand names another encoding
			return uint64(half.Bits()), width == 16 && len(t.operands) == 2 && math.IsInf(f, 0) == half.IsInf(0)
		}
	}
	n := new(big.Int)
	switch {
	case v.CanInt():
		n.SetInt64(v.Int())
	case v.CanUint():
		n.SetUint64(v.Uint())
	default:
		return 0, false
	}
	if t.operands[2] == 0 {
		return n.Uint64(), n.Sign() >= 0 && n.BitLen() <= int(width)
	}
	return uint64(n.Int64()), n.IsInt64() && number(uint64(n.Int64()), min(width, 64)).signed() == n.Int64()
}
