package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
	"github.com/scoria-gpu/scoria/models"
)

// rerankJob is one use of the command.
type rerankJob struct {
	job
	model modelFlags
	query string
}

type rerankReport struct {
	Model     string    `json:"model"`
	Scores    []float32 `json:"scores"`
	MaxTokens int       `json:"max_tokens"`
	CutTexts  int64     `json:"cut_texts"`
	runReport
}

func rerankCommand() *cobra.Command {
	var j rerankJob
	command := &cobra.Command{
		Use:     "rerank --model M --query TEXT",
		Short:   "Score each line of standard input against a query, and list the best first",
		Example: `  scoria rerank --model cross-encoder/ms-marco-MiniLM-L6-v2 --query "When does the ferry leave?" < texts.txt`,
		Args:    takesFiles(0, "its texts from standard input and no file"),
	}
	j.model.addTo(command)
	command.Flags().StringVar(&j.query, "query", "", "the `TEXT` that each line is scored against")
	j.attachShared(command, func(ctx context.Context, _ []string) error {
		switch err := j.model.check(); {
		case err != nil:
			return err
		case j.query == "":
			return errors.New("give the text to score against with --query")
		case j.device.strategy.all:
			return errors.New("rerank runs under one strategy; compare them with embed --strategy all")
		case isInputFile(j.trace, command.InOrStdin()):
			return fmt.Errorf("%s: the output would replace the input; name another file", j.trace)
		}
		return j.onOneDevice(func(device *scoria.Device) error { return j.run(ctx, device, command.InOrStdin()) })
	})
	return command
}

func isInputFile(path string, input io.Reader) bool {
	file, ok := input.(*os.File)
	return ok && atomicfile.IsOpenAs(path, file)
}

// run opens the model, and then the input, so that a mistake in the first shows before anyone types.
func (j *rerankJob) run(ctx context.Context, device *scoria.Device, stdin io.Reader) (err error) {
	defer j.progress.keepMoving()()
	j.progress.show("opening the model", 0, 0)
	reranker, err := models.OpenReranker(ctx, device, j.model.name, models.RerankerOptions{Options: j.model.options(&j.job)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, reranker.Close()) }()
	j.progress.clear()
	lines, err := readTextLines(ctx, stdin)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lines.copy.Close()) }()
	for _, note := range lines.notes() {
		j.note("%s", note)
	}

	var texts []string // only for the table
	start, r := clock.Now(), rerankReport{Model: j.model.name, Scores: []float32{}, MaxTokens: reranker.Info().MaxTokens}
	for group, err := range lines.groups(groupLines(device)) {
		if err != nil {
			return err
		}
		j.progress.count("scoring", int64(len(r.Scores)), lines.count)
		scores, err := reranker.Score(ctx, j.query, group)
		if err != nil {
			return err
		}
		if r.Scores = append(r.Scores, scores...); !j.asJSON {
			texts = append(texts, group...)
		}
	}
	j.progress.clear()
	if r.CutTexts, r.runReport = reranker.CutTexts(), j.runReport(start); r.CutTexts > 0 {
		j.note("%d of %d texts did not fit with the query in the model's %d tokens, and were cut", r.CutTexts, lines.count, r.MaxTokens)
	}
	if j.asJSON {
		return writeJSON(j.stdout, r)
	}
	return writeRanking(j.stdout, r.Scores, texts)
}

// writeRanking writes the score, number and text of each line, with tabs between them and the best first.
func writeRanking(out io.Writer, scores []float32, texts []string) error {
	order := make([]int, len(texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	buffer := bufio.NewWriter(out)
	for _, i := range order {
		_, _ = fmt.Fprintf(buffer, "%.6g\t%d\t%s\n", scores[i], i+1, texts[i]) // Flush reports it
	}
	return buffer.Flush()
}
