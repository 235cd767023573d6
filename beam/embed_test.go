package scoriabeam

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestEmbedEqualsTheEncoder(t *testing.T) {
	worker := onPrism(t)
	file, err := os.ReadFile("../models/testdata/encoder/texts.json")
	require.NoError(t, err)
	var texts []string
	require.NoError(t, json.Unmarshal(file, &texts))
	encoder, err := models.OpenEncoder(t.Context(), scoriatest.Open(t), tinyEncoder, models.EncoderOptions{})
	require.NoError(t, err)
	want, err := encoder.Embed(t.Context(), texts)
	require.NoError(t, errors.Join(err, encoder.Close()))

	// embed takes the texts from some sources, and embeds them in eight groups.
	embed := func(sources int) func(beam.Scope) (beam.PCollection, error) {
		return func(s beam.Scope) (beam.PCollection, error) {
			lists, collections := make([][]Text, sources), make([]beam.PCollection, sources)
			for i, text := range texts {
				lists[i%sources] = append(lists[i%sources], Text{strconv.Itoa(i), text})
			}
			for i, list := range lists {
				collections[i] = beam.CreateList(s, list)
			}
			return Embed(s, beam.Flatten(s, collections...), tinyEncoder, EmbedOptions{BatchTexts: (len(texts) + 7) / 8})
		}
	}
	got := collect[Vector](t, run, embed(8))
	require.Len(t, got, len(texts))
	for _, vector := range got {
		i, err := strconv.Atoi(vector.ID)
		require.NoError(t, err)
		assert.InDeltaSlice(t, want[i], vector.Values, 1e-6, "%q", texts[i])
		want[i] = nil // so that no text can stand in for another
	}
	first := process.held.encoders[tinyEncoder]

	var runner retrying
	elementsToFault.Store(int64(len(texts) / 2))
	assert.ElementsMatch(t, got, collect[Vector](t, runner.run, embed(3)), "other bundles and a retry change no bit")
	require.Len(t, runner.failures, 1)
	assert.ErrorContains(t, runner.failures[0], errInjected.Error())
	assert.EqualValues(t, 1, worker.opened.Load())
	assert.Same(t, first, process.held.encoders[tinyEncoder])
}

func TestEmbedNothing(t *testing.T) {
	worker := onPrism(t)
	assert.Empty(t, collect[Vector](t, run, func(s beam.Scope) (beam.PCollection, error) {
		return Embed(s, beam.CreateList(s, []Text{}), tinyEncoder, EmbedOptions{})
	}))
	assert.Zero(t, worker.opened.Load())
}
