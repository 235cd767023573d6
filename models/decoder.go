package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/hub"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/models/internal/tokenizer"
	"github.com/scoria-gpu/scoria/vk"
)

// MaxSequences is the most sequences that decode together.
const MaxSequences = 32

const (
	defaultContext = 2048
	defaultChunk   = 512
	// A software driver gains nothing from long chunks, and would take minutes to check them at start-up.
	softwareChunk = 64
)

// DecoderOptions set up a decoder. The zero value gives the defaults.
type DecoderOptions struct {
	Options
	// Context is the most tokens in a sequence, its prompt included. The default is 2048, and the model's own limit caps it.
	Context int
	// Sequences is how many decode together, up to MaxSequences. Each has a cache of Context tokens. The default is 1.
	Sequences int
	// Chunk is the most tokens of a prompt in one run. The default is 512, or 64 on a software driver.
	Chunk     int
	Precision Precision
	// Preload keeps the weights in pinned memory too. Those that do not fit the budget
	// then come from there for each token, which is faster than from their file.
	Preload bool
	// ChatTemplate, if not empty, is a Jinja template that replaces the model's own.
	ChatTemplate string
	// ChatVariables go to the chat template, such as Qwen3's enable_thinking.
	// Each is nil, a bool, int, float64 or string, or a []any or map[string]any of those.
	ChatVariables map[string]any
}

// Decoder continues texts with a model of the Llama family. Any goroutine may use it; calls of Generate take turns.
type Decoder struct {
	life       *guard.Guard
	options    DecoderOptions // with the defaults filled in
	loader     *loader
	network    *llama
	tokenizer  *tokenizer.Tokenizer // nil if the model has none
	layerBytes int64
	defaults   generationDefaults
	chat       chatTemplate
	programs   decoderPrograms
	cached     cachedTokens

	// turn is a lock that a context can stop waiting for. It guards the buffers of the programs, and cached.
	turn chan struct{}
}

// OpenDecoder opens a Hugging Face folder, a GGUF file or a hub name. Close it before the device.
func OpenDecoder(ctx context.Context, device *scoria.Device, model string, o DecoderOptions) (*Decoder, error) {
	switch {
	case o.Context < 0 || o.Chunk < 0:
		return nil, fmt.Errorf("models: the context of %d tokens and the chunk of %d must not be negative", o.Context, o.Chunk)
	case o.Sequences < 0 || o.Sequences > MaxSequences:
		return nil, fmt.Errorf("models: %d sequences cannot decode together, only 1 to %d", o.Sequences, MaxSequences)
	case o.Precision.check() != nil:
		return nil, o.Precision.check()
	}
	var err error
	if o.Options, err = o.on(device); err != nil {
		return nil, err
	}
	l, err := openModel(ctx, model, o.Options, hub.Generation, acceptDecoder)
	if err != nil {
		return nil, err
	}
	d := &Decoder{loader: l, turn: make(chan struct{}, 1)}
	d.life = guard.New(errClosed, func() error { return errors.Join(d.programs.close(), l.close()) })
	if err = named(d.load(o)); err == nil {
		err = d.prepare(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// acceptDecoder refuses what it can of a folder whose weights are not there yet.
func acceptDecoder(files *checkpoint.Checkpoint) error {
	if _, err := readLlamaConfig(files); err != nil {
		return err
	}
	_, generationErr := readGenerationDefaults(files.Path)
	_, err := tokenizer.FromFolder(files.Path)
	return cmp.Or(generationErr, err)
}

func (d *Decoder) lifetime() *guard.Guard {
	if d == nil || d.life == nil {
		return notOpened()
	}
	return d.life
}

func (d *Decoder) load(o DecoderOptions) error {
	files, err := findLlama(d.loader)
	if err != nil {
		return err
	}
	if err := d.readTextSettings(o); err != nil {
		return err
	}
	if slowestType(o.Group) == vk.Software {
		o.Chunk = cmp.Or(o.Chunk, softwareChunk)
	}
	longest, _ := files.longest()
	o.Context = min(cmp.Or(o.Context, defaultContext), longest)
	o.Chunk, o.Sequences = min(cmp.Or(o.Chunk, defaultChunk), o.Context, mostRunTokens), cmp.Or(o.Sequences, 1)
	d.options, d.cached = o, make(cachedTokens, o.Sequences)
	cache, err := files.cacheUnder(o)
	if err == nil {
		sizes := files.sizesUnder(o, cache.bytes)
		d.layerBytes = sizes.layer
		spans := placeLayers(o.Group, files.layers, sizes)
		if len(spans) == 0 {
			return o.Group.Err()
		}
		if d.network, err = files.load(d.loader, spans, o.Precision); err != nil {
			return err
		}
		err = d.programs.allocate(d.network, spans, cache, o)
	}
	if err != nil {
		return fmt.Errorf("the cache for %d sequences of %d tokens: %w", o.Sequences, o.Context, err)
	}
	return nil
}

// readTextSettings reads all that turns text into tokens, and says how to choose them.
func (d *Decoder) readTextSettings(o DecoderOptions) (err error) {
	files := d.loader.files
	if d.chat, err = readChatTemplate(files, o); err != nil {
		return err
	}
	if files.Config == nil {
		if d.tokenizer, err = tokenizer.FromGGUF(files.Metadata); err != nil {
			err = fmt.Errorf("%s: %w", files.Path, err)
		}
	} else if d.defaults, err = readGenerationDefaults(files.Path); err == nil {
		d.tokenizer, err = tokenizer.FromFolder(files.Path)
	}
	if errors.Is(err, tokenizer.ErrNone) {
		return nil
	}
	return err
}

func (d *Decoder) prepare(ctx context.Context) error {
	for i := 0; d.options.Preload && i < len(d.loader.weights); i++ {
		if err := d.loader.weights[i].Range().Buffer.Preload(ctx); err != nil {
			return err
		}
	}
	return d.programs.prepare(ctx, d.options)
}

// DecoderInfo describes an open decoder.
type DecoderInfo struct {
	// Vocabulary is the number of tokens, and Context the most in a sequence.
	Vocabulary, Context int
	// WeightBytes is the size of the weights, and CacheBytes that of the keys and values of all sequences.
	WeightBytes, CacheBytes int64
	// Layers is how many it has, and LayerBytes the weights and cache of one on average. A group of devices shares out whole layers.
	Layers     int
	LayerBytes int64
	// Chat says that there is a chat template, so that a request may have messages.
	Chat bool
	// Temperature is that which the model's generation_config.json draws at, or zero if it takes the likeliest token.
	Temperature float32
}

// Info describes the decoder.
func (d *Decoder) Info() DecoderInfo {
	if d == nil || d.life == nil {
		return DecoderInfo{}
	}
	return DecoderInfo{
		Vocabulary: d.network.vocabulary, Context: d.options.Context,
		WeightBytes: d.loader.bytes, CacheBytes: int64(d.network.layers) * d.programs.caches[0].Range().Size,
		Layers: d.network.layers, LayerBytes: d.layerBytes,
		Chat: d.chat.source != "", Temperature: d.defaults.temperature(),
	}
}

// Tokenize returns the tokens that a prompt becomes. It is an error if the model has no tokenizer.
func (d *Decoder) Tokenize(text string) ([]int32, error) {
	if err := d.lifetime().Err(); err != nil {
		return nil, err
	}
	tokens, err := d.tokenize(text)
	return tokens, named(err)
}

func (d *Decoder) tokenize(text string) ([]int32, error) {
	if err := d.needTokenizer(); err != nil {
		return nil, err
	}
	return d.tokenizer.Encode(text), nil
}

func (d *Decoder) needTokenizer() error {
	if d.tokenizer == nil {
		return fmt.Errorf("%s: %w, so it takes only token ids", d.loader.files.Path, tokenizer.ErrNone)
	}
	return nil
}

// Close frees the model and closes its files. A Generate in progress ends with an error before its next run,
// and it waits for that. Closing twice is harmless.
func (d *Decoder) Close() error { return d.lifetime().Close() }
