package compile

import (
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
)

// CheckParams reports whether a value's type has the layout of the kernel's push constants.
func (k *Kernel) CheckParams(params any) error {
	if err := k.CheckLoaded(); err != nil {
		return err
	}
	t := reflect.TypeOf(params)
	if _, ok := k.matching.Load(t); ok {
		return nil
	}
	var fields []spirv.Scalar
	if t != nil {
		if t.Size() > uintptr(k.compiler.info.Limits.PushConstantBytes) {
			return k.Wrap(fmt.Errorf("%v has %d bytes, and push constants hold %d", t, t.Size(), k.compiler.info.Limits.PushConstantBytes))
		}
		fields = flatten(nil, t, t.Name(), 0)
	}
	if err := compareLayouts(fields, k.module.Push); err != nil {
		return k.Wrap(err)
	}
	k.matching.Store(t, true)
	return nil
}

func flatten(all []spirv.Scalar, t reflect.Type, name string, offset uintptr) []spirv.Scalar {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" {
				all = flatten(all, f.Type, strings.TrimPrefix(name+"."+f.Name, "."), offset+f.Offset)
			}
		}
	case reflect.Array:
		for i := range t.Len() {
			all = flatten(all, t.Elem(), fmt.Sprintf("%s[%d]", name, i), offset+uintptr(i)*t.Elem().Size())
		}
	default:
		all = append(all, spirv.Scalar{Name: name, Type: t.Kind().String(), Offset: int(offset)})
	}
	return all
}

func compareLayouts(fields, constants []spirv.Scalar) error {
	describe := func(s spirv.Scalar) string {
		return strings.TrimSpace(fmt.Sprintf("%s (%s at byte %d)", s.Name, s.Type, s.Offset))
	}
	for i := range max(len(fields), len(constants)) {
		switch {
		case i == len(fields):
			return fmt.Errorf("the parameters lack the push constant %s", describe(constants[i]))
		case i == len(constants):
			return fmt.Errorf("the shader has no push constant for %s", describe(fields[i]))
		case fields[i].Type != constants[i].Type || fields[i].Offset != constants[i].Offset:
			return fmt.Errorf("%s does not match the push constant %s", describe(fields[i]), describe(constants[i]))
		}
	}
	return nil
}

// PushConstants returns the bytes of a value that passed CheckParams.
func (k *Kernel) PushConstants(params any) []byte {
	push := make([]byte, k.module.PushBytes)
	if len(push) > 0 {
		value := reflect.New(reflect.TypeOf(params))
		value.Elem().Set(reflect.ValueOf(params))
		copy(push, unsafe.Slice((*byte)(value.UnsafePointer()), value.Elem().Type().Size()))
	}
	return push
}
