// Package mirror converts an engine's value to the exported type of the same shape.
// Go's own conversion stops at the first nested type.
package mirror

import "reflect"

// To fills each field of a T from the one of its name in from. Mismatched types are a bug, on which it panics.
func To[T any](from any) (to T) {
	set(reflect.ValueOf(&to).Elem(), reflect.ValueOf(from))
	return to
}

func set(to, from reflect.Value) {
	t := to.Type()
	switch {
	case from.Type().ConvertibleTo(t):
		to.Set(from.Convert(t))
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			set(to.FieldByIndex(field.Index), from.FieldByName(field.Name))
		}
	case from.IsNil():
	case t.Kind() == reflect.Slice:
		to.Set(reflect.MakeSlice(t, from.Len(), from.Len()))
		for i := range from.Len() {
			set(to.Index(i), from.Index(i))
		}
	default:
		to.Set(reflect.MakeMap(t))
		for key, value := range from.Seq2() {
			to.SetMapIndex(key.Convert(t.Key()), value.Convert(t.Elem()))
		}
	}
}
