package matrix_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scoria-gpu/scoria/matrix"
)

func ExampleOpen() {
	ctx, paths := context.Background(), []string{"../testdata/digits/digits.csv"}

	m, err := matrix.Open(ctx, matrix.Options{}, paths...)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = m.Close() }()
	data := m.Data() // for cluster.KMeans or cluster.NewIndex

	fmt.Println(data.Rows, "rows of", data.Columns)
	// Output: 1797 rows of 64
}
