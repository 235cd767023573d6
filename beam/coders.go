package scoriabeam

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/scoria-gpu/scoria/cluster"
)

// coderVersion is the first byte of every element. Any change to describe needs a new one.
const coderVersion = 1

// codedTypes are all the elements that cross between workers.
var codedTypes = []any{Text{}, Vector{}, Neighbours{}, Centroids{}, Labels{}, cluster.Partial{}, shardFile{}, sample{}, part{}, parts{}}

func init() {
	for _, value := range codedTypes {
		beam.RegisterCoder(reflect.TypeOf(value), encode, decode)
	}
}

func encode(value beam.T) ([]byte, error) {
	pointer := reflect.New(reflect.TypeOf(value))
	pointer.Elem().Set(reflect.ValueOf(value))
	w := wire{bytes: []byte{coderVersion}}
	w.describe(pointer.Interface())
	return w.bytes, w.err
}

func decode(t reflect.Type, encoded []byte) (beam.T, error) {
	if len(encoded) > 0 && encoded[0] != coderVersion {
		return nil, fmt.Errorf("scoriabeam: an encoded %v has version %d, and this release reads %d", t, encoded[0], coderVersion)
	}
	pointer, w := reflect.New(t), wire{bytes: encoded, isDecoding: true}
	w.fixed(new(uint8))
	if w.describe(pointer.Interface()); w.err == nil && len(w.bytes) > 0 {
		w.err = errors.New("bytes follow its end")
	}
	if w.err != nil {
		return nil, fmt.Errorf("scoriabeam: an encoded %v is damaged: %w", t, w.err)
	}
	return pointer.Elem().Interface(), nil
}

// describe lists the fields of each type in their order on the wire, for both directions.
func (w *wire) describe(pointers ...any) {
	for _, pointer := range pointers {
		switch v := pointer.(type) {
		case *Text:
			w.describe(&v.ID, &v.Text)
		case *Vector:
			w.describe(&v.ID, &v.Values)
		case *Neighbours:
			w.describe(&v.ID)
			list(w, &v.Nearest)
		case *Neighbour:
			w.describe(&v.Shard, &v.Row, &v.Distance)
		case *Centroids:
			w.describe(&v.Columns, &v.Values)
		case *Labels:
			w.describe(&v.Shard, &v.FirstRow, &v.Labels)
		case *cluster.Partial:
			w.describe(&v.Version, &v.Centroids, &v.Counts, &v.Offsets, &v.Inertia)
		case *shardFile:
			w.describe(&v.Number, &v.Path, &v.Stamp.Size, &v.Stamp.Modified, &v.Listing, &v.Format.Tensor, &v.Format.Header, &v.Format.Decimal)
			list(w, &v.Format.Columns)
			list(w, &v.Format.Ignore)
		case *sample:
			w.describe(&v.Shard, &v.Columns, &v.Path, &v.Values)
		case *part:
			w.describe(&v.Number, &v.Partial)
		case *parts:
			list(w, &v.All)
		default:
			w.plain(pointer)
		}
	}
}
