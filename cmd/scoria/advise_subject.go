package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/pipeline"
	work "github.com/scoria-gpu/scoria/workload"
)

// An encoder's batch, unless the flags say otherwise.
const adviceTexts, adviceTokens = 32, 256

// heldShare is the part of its budget that a device keeps filled: Adaptive spills past 85%, and a stream's ring takes an eighth.
const heldShare = 0.7

// subjectFlags name a job for advise to derive the profile from.
type subjectFlags struct {
	model             modelFlags
	texts, context, k int
	input             inputFlags
}

// subject is the work that is advised on.
type subject struct {
	description string // of one run; empty if the user gave the profile
	profile     work.Profile
	// Devices share out parts, such as rows or layers, of partBytes each. The rest of the peak cannot be divided:
	// it lies on the first device, or with restOnEach on all. A profile alone says nothing of this.
	parts, partBytes int64
	rest             string
	restOnEach       bool
}

func (f *subjectFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.model.name, "model", "", "advise on the model `M`: a path, or a Hugging Face name, which is downloaded once")
	flags.IntVar(&f.texts, "texts", 0, fmt.Sprintf("the model takes `N` texts at once (default: 1 to generate, %d to embed)", adviceTexts))
	flags.IntVar(&f.context, "context", 0, fmt.Sprintf("a text has `N` tokens, or the model's most (default: 2048 to generate, %d to embed)", adviceTokens))
	flags.IntVarP(&f.k, "clusters", "k", 0, "advise on finding `N` clusters in the data files")
	f.input.addTo(command, "", "the data")
}

// check reports whether the flags and the files name a job.
func (f *subjectFlags) check(given func(flag string) bool, files []string) (isNamed bool, err error) {
	hasData := len(files) > 0
	for flag, value := range map[string]int{"texts": f.texts, "context": f.context} {
		if given(flag) && (value < 1 || !given("model")) {
			return false, fmt.Errorf("--%s must be at least 1, and needs --model", flag)
		}
	}
	for _, flag := range []string{"clusters", "tensor", "header", "decimal", "column", "ignore"} {
		if given(flag) && !hasData {
			return false, fmt.Errorf("--%s needs a data file", flag)
		}
	}
	switch {
	case hasData && given("model"):
		return false, errors.New("give a data file or --model, not both")
	case hasData && f.k < 1:
		return false, fmt.Errorf("%s: give the number of clusters, at least 1, with -k", files[0])
	case given("model"):
		return true, f.model.check()
	}
	return hasData, nil
}

// ofData reads what it takes to count the rows, and a small sample of them.
func (j *adviseJob) ofData(ctx context.Context, device *scoria.Device, paths []string) (s subject, err error) {
	matrix, err := j.openMatrix(ctx, paths, j.named.input)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, matrix.Close()) }()
	if int64(j.named.k) > matrix.Rows() {
		return s, fmt.Errorf("%s: %d rows cannot make %d clusters", paths[0], matrix.Rows(), j.named.k)
	}
	shard, err := cluster.NewShard(device, dataOf(matrix), j.named.k, cluster.ShardOptions{})
	if err != nil {
		return s, about(err, paths[0], paths...)
	}
	s.description = fmt.Sprintf("one iteration of k-means: %d rows, %d columns, %d clusters", matrix.Rows(), matrix.Columns(), j.named.k)
	s.profile, err = shard.Profile()
	// All but the centroids and their sums goes with the rows.
	centroidBytes := 2 * 4 * int64(j.named.k) * int64(matrix.Columns())
	s.parts, s.rest, s.restOnEach = matrix.Rows(), "the centroids and their sums", true
	s.partBytes = max((int64(s.profile.PeakMemoryMB*units.MiB)-centroidBytes)/s.parts, 4*int64(matrix.Columns()))
	return s, errors.Join(err, shard.Close())
}

// ofModel reads no weights and compiles nothing. Only the model's files tell which kind it is.
func (j *adviseJob) ofModel(ctx context.Context, device *scoria.Device) (s subject, err error) {
	f, options := j.named, j.named.model.options(&j.job)
	options.Preparation = pipeline.OnDemand
	decoder, decoderErr := models.OpenDecoder(ctx, device, f.model.name, models.DecoderOptions{Options: options, Context: f.context, Sequences: f.texts})
	if decoderErr == nil {
		s.description = fmt.Sprintf("one new token for %s of %d tokens", countOfTexts(max(f.texts, 1)), decoder.Info().Context)
		s.parts, s.partBytes, s.rest = int64(decoder.Info().Layers), decoder.Info().LayerBytes, "the embeddings and the head"
		s.profile, err = decoder.Profile()
		return s, errors.Join(err, decoder.Close())
	}
	encoder, err := models.OpenEncoder(ctx, device, f.model.name, models.EncoderOptions{Options: options})
	if err != nil && err.Error() != decoderErr.Error() {
		reason := func(err error) string { return strings.TrimPrefix(err.Error(), "models: ") }
		return s, fmt.Errorf("the model cannot generate (%s), or embed (%s)", reason(decoderErr), reason(err))
	} else if err != nil {
		return s, err
	}
	batch := models.Bucket{Texts: cmp.Or(f.texts, adviceTexts), Tokens: min(cmp.Or(f.context, adviceTokens), encoder.Info().MaxTokens)}
	s.description = fmt.Sprintf("embedding %s of %d tokens", countOfTexts(batch.Texts), batch.Tokens)
	s.rest, s.restOnEach = "the whole model and a batch", true
	s.profile, err = encoder.Profile(batch)
	return s, errors.Join(err, encoder.Close())
}

func countOfTexts(n int) string {
	if n == 1 {
		return "1 text"
	}
	return fmt.Sprint(n, " texts")
}

// devicesToHold says how many devices with the advice's budget would keep all of the work on them, and why. It is nil if no number would.
func (s subject) devicesToHold(a work.Advice) (count *int64, reason string) {
	if a.Fits {
		return new(int64(1)), "One device holds all of it."
	}
	const format = "It would take %d devices with this budget to hold all of it, at about %s on each"
	each, peak := int64(heldShare*float64(a.BudgetBytes)), s.profile.PeakMemoryMB*units.MiB
	if s.description == "" {
		count = new(int64(max(math.Ceil(peak/float64(each)), 2)))
		return count, fmt.Sprintf(format+", if it can be cut into such parts.", *count, units.Format(each))
	}
	rest := max(int64(peak)-s.parts*s.partBytes, 0)
	if s.parts == 0 || rest+s.partBytes > each {
		return nil, fmt.Sprintf("No number of devices with this budget would hold it, because one must hold %s, which with its least share take %s.",
			s.rest, units.Format(rest+s.partBytes))
	}
	onFirst, onOthers := (each-rest)/s.partBytes, each/s.partBytes
	if s.restOnEach {
		onOthers = onFirst
	}
	count = new(1 + max(units.DivideUp(s.parts-onFirst, onOthers), 1))
	return count, fmt.Sprintf(format+": see --devices.", *count, units.Format(each))
}
