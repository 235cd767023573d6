// Command rag answers a question from a folder of Markdown pages. It finds the nearest passages by their embeddings,
// reranks those, and gives the best to a chat model. The three models share one device, in less memory than they take together.
//
//	go run ./examples/rag "Which command finds the fastest kernels for my card?"
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/models"
)

const (
	budget        = 320 << 20 // the models' weights take 430 MiB
	passageTokens = 128
	found, kept   = 8, 2
)

// result has what each stage gave. Nearest are indices into Passages, and Distances and Scores go with them.
type result struct {
	Passages  []string
	Nearest   []int64
	Distances []float64
	Scores    []float32
	Answer    string
}

func main() {
	folder := flag.String("docs", "docs", "the folder of Markdown pages")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal(`usage: rag [-docs FOLDER] "QUESTION"`)
	}
	device, err := scoria.Open(scoria.WithBudget(budget))
	if err != nil {
		log.Fatal(err)
	}
	r, err := ask(context.Background(), device, os.DirFS(*folder), flag.Arg(0))
	if err = errors.Join(err, device.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Answer)
}

func ask(ctx context.Context, device *scoria.Device, pages fs.FS, question string) (r result, err error) {
	encoder, err1 := models.OpenEncoder(ctx, device, "sentence-transformers/all-MiniLM-L6-v2", models.EncoderOptions{})
	reranker, err2 := models.OpenReranker(ctx, device, "cross-encoder/ms-marco-MiniLM-L6-v2", models.RerankerOptions{})
	decoder, err3 := models.OpenDecoder(ctx, device, "HuggingFaceTB/SmolLM2-135M-Instruct", models.DecoderOptions{Context: 1024})
	defer func() { err = errors.Join(err, encoder.Close(), reranker.Close(), decoder.Close()) }()
	if err := errors.Join(err1, err2, err3); err != nil {
		return r, err
	}

	if r.Passages, err = cut(pages, encoder); err != nil {
		return r, err
	}
	vectors, err := encoder.Embed(ctx, append([]string{question}, r.Passages...))
	if err != nil {
		return r, err
	}
	// A service would keep a cluster.Index, and search that for each question.
	nearest, err := cluster.Nearest(ctx, device, cluster.DataOfRows(vectors[1:]), cluster.DataOfRows(vectors[:1]), min(found, len(r.Passages)), cluster.Cosine)
	if err != nil {
		return r, err
	}

	var candidates []string
	r.Nearest, r.Distances = nearest.Indices, nearest.Distances
	for _, i := range r.Nearest {
		candidates = append(candidates, r.Passages[i])
	}
	if r.Scores, err = reranker.Score(ctx, question, candidates); err != nil {
		return r, err
	}
	score := func(passage string) float32 { return r.Scores[slices.Index(candidates, passage)] }
	best := slices.SortedStableFunc(slices.Values(candidates), func(a, b string) int { return cmp.Compare(score(b), score(a)) })

	g, err := decoder.Generate(ctx, models.Request{MaxTokens: 48, Messages: []models.Message{
		{Role: "system", Content: "Answer the question from the text, in one sentence."},
		{Role: "user", Content: strings.Join(best[:min(kept, len(best))], "\n") + "\nQuestion: " + question},
	}})
	if err == nil {
		r.Answer = g.Completions[0].Text
	}
	return r, err
}

// cut divides the pages into passages of whole lines, short enough that the encoder reads all of each.
func cut(pages fs.FS, encoder *models.Encoder) (passages []string, err error) {
	names, _ := fs.Glob(pages, "*.md") // the pattern is valid
	for _, name := range names {
		page, err := fs.ReadFile(pages, name)
		if err != nil {
			return nil, err
		}
		passages = append(passages, "")
		for line := range strings.Lines(string(page)) {
			last := len(passages) - 1
			if tokens, err := encoder.CountTokens(passages[last] + line); err != nil {
				return nil, err
			} else if tokens > passageTokens || strings.HasPrefix(line, "#") {
				passages, last = append(passages, ""), last+1
			}
			passages[last] += line
		}
	}
	if passages = slices.DeleteFunc(passages, func(p string) bool { return strings.TrimSpace(p) == "" }); len(passages) == 0 {
		return nil, errors.New("the folder has no Markdown page with any text")
	}
	return passages, nil
}
