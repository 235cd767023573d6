package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// embedJob is one use of the command: its flags, then what they open.
type embedJob struct {
	job
	model                       modelFlags
	outPath, column, promptName string

	stdin io.Reader
	lines *textLines
}

func embedCommand() *cobra.Command {
	var j embedJob
	command := &cobra.Command{
		Use:     "embed --model M",
		Short:   "Turn each line of standard input into a vector",
		Example: "  scoria embed --model sentence-transformers/all-MiniLM-L6-v2 --out vectors.npy < texts.txt",
		Args:    takesFiles(0, "its texts from standard input and no file"),
	}
	j.model.addTo(command)
	command.Flags().StringVar(&j.outPath, "out", "", "write the vectors to `OUT` (.npy, .fvecs, .csv, .tsv, .txt)")
	command.Flags().StringVar(&j.column, "column", "", "read the input as JSON Lines or CSV, and take the texts from the column `NAME`")
	command.Flags().StringVar(&j.promptName, "prompt-name", "", "put the model's prompt `NAME`, such as query or document, before each text (default: the model's own choice)")
	j.attachShared(command, func(ctx context.Context, _ []string) error {
		j.stdin = command.InOrStdin()
		return j.run(ctx)
	})
	return command
}

func (j *embedJob) run(ctx context.Context) (err error) {
	if err := j.model.check(); err != nil {
		return err
	}
	if j.device.strategy.all && j.model.preparation == pipeline.OnDemand {
		return errors.New("--strategy all includes a pool, which cannot prepare on demand")
	}
	for _, path := range []string{j.outPath, j.trace} {
		if isInputFile(path, j.stdin) {
			return fmt.Errorf("%s: the output would replace the input; name another file", path)
		}
	}
	defer func() {
		if j.lines != nil {
			err = errors.Join(err, j.lines.copy.Close())
		}
	}()
	if j.outPath == "" && !j.device.strategy.all {
		return j.printVectors(ctx)
	}
	w := workload{
		run:    func(device *scoria.Device) (report, error) { return j.writeVectors(ctx, device) },
		warmUp: func(*scoria.Device) error { return nil }, // measure has done it
	}
	if j.device.strategy.all {
		if err := j.onDevice(memory.Adaptive, func(device *scoria.Device) error { return j.measure(ctx, device, &w) }); err != nil {
			return err
		}
	}
	return j.perform(w)
}

// measure finds the sizes for a comparison, and fills the driver's shader cache by embedding the first lines.
func (j *embedJob) measure(ctx context.Context, device *scoria.Device, w *workload) error {
	return j.withEncoder(ctx, device, func(encoder *models.Encoder) error {
		// The largest batch needs room beside the weights.
		w.dataBytes = encoder.Info().WeightBytes
		w.workBytes = w.dataBytes + min(16*w.dataBytes, 512*units.MiB)
		for texts, err := range j.lines.groups(groupLines(device)) {
			if err == nil {
				_, err = encoder.Embed(ctx, texts)
			}
			return err
		}
		return nil
	})
}

// withEncoder opens the model, and then the input, so that a mistake in the first shows before anyone types.
func (j *embedJob) withEncoder(ctx context.Context, device *scoria.Device, work func(*models.Encoder) error) (err error) {
	defer j.progress.keepMoving()()
	j.progress.show("opening the model", 0, 0)
	encoder, err := models.OpenEncoder(ctx, device, j.model.name, models.EncoderOptions{Options: j.model.options(&j.job)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, encoder.Close()) }()
	j.progress.clear()
	if _, err := j.vectors(ctx, encoder, nil); err != nil { // a wrong --prompt-name
		return err
	}
	if encoder.Info().DropsHead {
		j.note("%s is a classifier, and these vectors are from below its head; to score texts against a query, use scoria rerank", j.model.name)
	}
	if j.lines == nil {
		if j.lines, err = j.readInput(ctx); err != nil {
			return err
		}
	}
	for _, note := range j.lines.notes() {
		j.note("%s", note)
	}
	return work(encoder)
}

// readInput counts the texts as they come, unless someone is typing them.
func (j *embedJob) readInput(ctx context.Context) (*textLines, error) {
	progress := func(count int64) { j.progress.count("reading text", count, 0) }
	if file, ok := j.stdin.(*os.File); ok && isTerminal(file) {
		progress = func(int64) {}
	}
	progress(0)
	return readTexts(ctx, j.stdin, j.column, progress)
}

// groupLines is how many lines are sorted by length at a time. Many fill a GPU's batches; few let the bar move on a CPU.
func groupLines(device *scoria.Device) int {
	if device.Info().Type == vk.Software {
		return 64
	}
	return 4096
}

func (j *embedJob) vectors(ctx context.Context, encoder *models.Encoder, texts []string) ([][]float32, error) {
	if j.promptName == "" {
		return encoder.Embed(ctx, texts)
	}
	return encoder.EmbedAs(ctx, j.promptName, texts)
}

// embed gives the vectors to write in the order of the lines.
func (j *embedJob) embed(ctx context.Context, device *scoria.Device, encoder *models.Encoder, write func([]float32) error) (*embedReport, error) {
	start, label := clock.Now(), fmt.Sprintf("%v: embedding", device.Memory().Strategy())
	r := &embedReport{Model: j.model.name, Columns: encoder.Info().Dimensions, MaxTokens: encoder.Info().MaxTokens}
	for texts, err := range j.lines.growingGroups(1, groupLines(device)*len(j.group.Devices())) {
		if err != nil {
			return nil, err
		}
		j.progress.count(label, r.Rows, j.lines.count)
		vectors, err := j.vectors(ctx, encoder, texts)
		if err != nil {
			return nil, err
		}
		for _, vector := range vectors {
			if err := write(vector); err != nil {
				return nil, err
			}
		}
		r.Rows += int64(len(vectors))
	}
	if r.CutTexts, r.runReport = encoder.CutTexts(), j.runReport(start); r.CutTexts > 0 {
		j.note("%d of %d texts were longer than the model's %d tokens, and were cut", r.CutTexts, r.Rows, r.MaxTokens)
	}
	return r, nil
}

func (j *embedJob) writeVectors(ctx context.Context, device *scoria.Device) (r *embedReport, err error) {
	err = j.withEncoder(ctx, device, func(encoder *models.Encoder) error {
		vectors := addMatrix[float32](&j.outputs, j.outPath, j.lines.count, encoder.Info().Dimensions)
		if j.outputs.err != nil {
			return j.outputs.err
		}
		r, err = j.embed(ctx, device, encoder, vectors.Append)
		return err
	})
	return r, err
}

func (j *embedJob) printVectors(ctx context.Context) error {
	return j.onOneDevice(func(device *scoria.Device) error {
		return j.withEncoder(ctx, device, func(encoder *models.Encoder) error {
			if isTerminal(j.stdout) {
				j.progress.hide() // a bar would run into the vectors
			}
			printer := vectorPrinter{out: j.stdout, asJSON: j.asJSON}
			r, err := j.embed(ctx, device, encoder, printer.print)
			if err != nil {
				return err
			}
			return printer.finish(r)
		})
	})
}
