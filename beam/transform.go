// Package scoriabeam runs Scoria's jobs on Apache Beam: [Embed] for texts, and [Nearest] and [KMeans]
// for a matrix that is split over many files. Beam shares out the work, and each worker process computes on one device.
//
// A transform gives the same bits however its bundles are cut, ordered or retried,
// as long as the workers have the same device, driver and budget.
package scoriabeam

import (
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
)

// transform adds what build makes to a scope of its own. Beam panics at a graph that it refuses, which becomes an error.
func transform(s beam.Scope, name string, build func(beam.Scope) (beam.PCollection, error)) (out beam.PCollection, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		err = named(err)
	}()
	if !s.IsValid() {
		return out, errors.New("the scope belongs to no pipeline")
	}
	return build(s.Scope("scoria." + name))
}

// checkElements refuses a collection that is not of T.
func checkElements[T any](c beam.PCollection, what string) error {
	switch want := reflect.TypeFor[T](); {
	case !c.IsValid():
		return fmt.Errorf("the %s belong to no pipeline", what)
	case c.Type().Type() != want:
		return fmt.Errorf("the %s are a collection of %v, and must be one of %v", what, c.Type(), want)
	}
	return nil
}

// named puts the package's name before an error, if there is one.
func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("scoriabeam: %w", err)
}

// values ranges over one of Beam's iterators.
func values[T any](next func(*T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for {
			var value T
			if !next(&value) || !yield(value) {
				return
			}
		}
	}
}
