package compile

import (
	"fmt"
	"reflect"

	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
)

// CheckParams reports whether a value's type has the layout of the kernel's push constants.
func (k *Kernel) CheckParams(params any) error {
	if err := k.CheckLoaded(); err != nil {
		return err
	}
	_, err := k.addressesIn(reflect.TypeOf(params))
	return err
}

// addressesIn checks a type of parameters, and returns their offsets.
func (k *Kernel) addressesIn(t reflect.Type) (offsets []int, _ error) {
	if known, ok := k.matching.Load(t); ok {
		return known.([]int), nil
	}
	rest := k.module.Push
	if t != nil {
		if t.Size() > uintptr(k.compiler.info.Limits.PushConstantBytes) {
			return nil, k.Wrap(fmt.Errorf("%v has %d bytes, and push constants hold %d", t, t.Size(), k.compiler.info.Limits.PushConstantBytes))
		}
		for field := range scalarsOf(t) {
			if len(rest) == 0 {
				return nil, k.Wrap(fmt.Errorf("the shader has no push constant for %s", describe(field)))
			}
			n := matching(field, rest)
			if n == 0 {
				return nil, k.Wrap(mismatch(field, "the push constant", rest[0]))
			}
			if rest = rest[n:]; field.Type == spirv.Address {
				offsets = append(offsets, field.Offset)
			}
		}
	}
	if len(rest) > 0 {
		return nil, k.Wrap(fmt.Errorf("the parameters lack the push constant %s", describe(rest[0])))
	}
	k.matching.Store(t, offsets)
	return offsets, nil
}

// PushConstants checks a value as CheckParams does, and returns it.
func (k *Kernel) PushConstants(params any) (Value, error) {
	t := reflect.TypeOf(params)
	offsets, err := k.addressesIn(t)
	if err != nil || k.module.PushBytes == 0 {
		return Value{}, err
	}
	value, v := reflect.New(t), Value{Bytes: make([]byte, 0, max(k.module.PushBytes, int(t.Size())))}
	value.Elem().Set(reflect.ValueOf(params))
	v.append(value.UnsafePointer(), int(t.Size()), offsets)
	v.Bytes = v.Bytes[:k.module.PushBytes]
	return v, nil
}
