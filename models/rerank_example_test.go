package models_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/models"
)

func ExampleReranker() {
	ctx := context.Background()
	device, err := scoria.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close() //nolint:errcheck

	reranker, err := models.OpenReranker(ctx, device, "cross-encoder/ms-marco-MiniLM-L6-v2", models.RerankerOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer reranker.Close() //nolint:errcheck

	scores, err := reranker.Score(ctx, "When does the ferry leave?", []string{"The ferry leaves at seven.", "It is raining."})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores)
}
