package checkpoint

import "fmt"

// Metadata holds the keys and values of a GGUF file. Each value is a [Value]:
// every integer is widened to int64 and every float to float64.
type Metadata map[string]any

// Value is the type of a value in [Metadata].
type Value interface {
	int64 | float64 | bool | string | []int64 | []float64 | []bool | []string
}

// Get returns the value of a key that must be there.
func Get[T Value](m Metadata, key string) (T, error) {
	found, ok := m[key]
	value, isT := found.(T)
	switch {
	case !ok:
		return value, fmt.Errorf("the GGUF metadata has no %s", key)
	case !isT:
		return value, fmt.Errorf("the GGUF metadata %s is of type %T, not %T", key, found, value)
	}
	return value, nil
}

// GetOr returns the value of a key, or fallback if it is absent.
func GetOr[T Value](m Metadata, key string, fallback T) (T, error) {
	if _, ok := m[key]; !ok {
		return fallback, nil
	}
	return Get[T](m, key)
}
