package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/files/stream"
	"github.com/scoria-gpu/scoria/models"
)

type chatJob struct {
	job
	decoderFlags
	system, templatePath string
	thinks               bool
	stdin                io.Reader
	// history is the turns so far that fit the context, without the system prompt.
	history []models.Message
}

type chatReport struct {
	Model     string             `json:"model"`
	Turns     []completionReport `json:"turns"`
	Precision string             `json:"precision"`
	runReport
}

func chatCommand() *cobra.Command {
	var job chatJob
	command := &cobra.Command{
		Use:     "chat --model M",
		Short:   "Talk with a chat model; each line of standard input is one of your turns",
		Example: `  scoria chat --model HuggingFaceTB/SmolLM2-135M-Instruct --system "You answer in one sentence."`,
		Args:    takesNothing,
	}
	job.addTo(command)
	flags := command.Flags()
	flags.StringVar(&job.system, "system", "", "the system prompt `TEXT` (default: that of the model's template, if it has one)")
	flags.StringVar(&job.templatePath, "template", "", "a Jinja chat template in `FILE`, in place of the model's own")
	flags.BoolVar(&job.thinks, "think", true, "let a model such as Qwen3 reason before it answers; turn it off with --think=false")
	flags.IntVar(&job.request.MaxTokens, "max-tokens", 1024, "at most `N` tokens in an answer")
	flags.Float32Var(&job.request.Temperature, "temperature", 0, "the temperature `T` of the draws; 0 takes the likeliest (default: the model's own)")
	flags.IntVar(&job.options.Context, "context", 4096, "the cache holds `N` tokens; the oldest turns are forgotten to stay within them")
	job.attachShared(command, func(ctx context.Context, _ []string) error {
		job.stdin = command.InOrStdin()
		return job.run(ctx)
	})
	return command
}

func (j *chatJob) run(ctx context.Context) (err error) {
	if err := j.settle(); err != nil {
		return err
	}
	if j.device.strategy.all {
		return errors.New("a conversation cannot be held under each strategy in turn; compare them with scoria generate")
	}
	if j.given("think") {
		j.options.ChatVariables = map[string]any{"enable_thinking": j.thinks}
	}
	if j.templatePath != "" {
		if j.options.ChatTemplate, err = readTemplate(j.templatePath); err != nil {
			return fmt.Errorf("--template: %w", err)
		}
	}
	return j.onOneDevice(func(*scoria.Device) error {
		return j.withDecoder(ctx, &j.model, j.options, func(decoder *models.Decoder) error {
			start := clock.Now()
			turns, err := j.converse(ctx, decoder)
			if err != nil || !j.asJSON {
				return err
			}
			return writeJSON(j.stdout, chatReport{j.model.name, turns, j.options.Precision.String(), j.runReport(start)})
		})
	})
}

func readTemplate(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	source, err := io.ReadAll(stream.Text(file))
	if err = errors.Join(err, file.Close()); err == nil && len(source) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return string(source), err
}

func (j *chatJob) converse(ctx context.Context, decoder *models.Decoder) (turns []completionReport, err error) {
	info := decoder.Info()
	if !info.Chat {
		return nil, fmt.Errorf("%s has no chat template; look for its Instruct or Chat version, give one with --template, or continue a text with scoria generate", j.model.name)
	}
	if !j.given("temperature") {
		j.request.Temperature = info.Temperature
	}
	j.noteIdleLimits(&j.decoderFlags, j.request.Temperature)
	reading, stop := context.WithCancel(ctx)
	defer stop()
	lines, isTyped := make(chan inputLine), isTerminal(j.stdin)
	go sendLines(reading, j.stdin, lines) // nothing can interrupt a read from a terminal
	for turns = []completionReport{}; ; {
		if isTyped {
			_, _ = io.WriteString(j.stderr, "> ")
		}
		var line inputLine
		select {
		case line = <-lines:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		switch {
		case errors.Is(line.err, io.EOF):
			return turns, nil
		case line.err != nil:
			return nil, fmt.Errorf("standard input: %w", line.err)
		case strings.TrimSpace(line.text) == "":
			continue
		}
		turn, err := j.answer(ctx, decoder, line.text, len(turns))
		if _, isBad := errors.AsType[badTurn](err); isBad && isTyped { // the conversation so far is worth keeping
			tell(j.stderr, "%v", err)
			continue
		} else if err != nil {
			return nil, err
		}
		turns = append(turns, turn)
	}
}

// badTurn is an error after which the conversation could go on.
type badTurn struct{ error }

func (j *chatJob) answer(ctx context.Context, decoder *models.Decoder, question string, turn int) (completionReport, error) {
	if strings.ContainsRune(question, 0) {
		return completionReport{}, fmt.Errorf("standard input: %w", stream.ErrNUL)
	} else if !utf8.ValidString(question) {
		return completionReport{}, badTurn{errors.New("standard input: a line is not UTF-8")}
	}
	request, room, err := j.fit(decoder, append(j.history, models.Message{Role: "user", Content: question}))
	if err != nil {
		return completionReport{}, err
	}
	out := tokenPrinter{to: j.stdout}
	if request.MaxTokens, request.Seed = min(request.MaxTokens, room), request.Seed+uint64(turn); !j.asJSON {
		request.OnToken = out.print
	}
	g, err := decoder.Generate(ctx, request)
	if err := cmp.Or(err, out.end()); err != nil {
		return completionReport{}, err
	}
	if g.Completions[0].Stop == models.StopLength {
		limit := "--max-tokens"
		if request.MaxTokens < j.request.MaxTokens {
			limit = j.describeContext(decoder)
		}
		tell(j.stderr, "note: the answer was cut at %d tokens, by %s", request.MaxTokens, limit)
	}
	j.history = append(j.history, models.Message{Role: "assistant", Content: g.Completions[0].Text})
	return newCompletionReport(g), nil
}

// describeContext says how long a conversation may be, and what sets that.
func (j *chatJob) describeContext(decoder *models.Decoder) string {
	if size := decoder.Info().Context; size < j.options.Context {
		return fmt.Sprintf("the model's limit of %d tokens", size)
	}
	return fmt.Sprint("--context ", decoder.Info().Context)
}

// fit forgets the oldest turns until there is room for an answer, and returns the request and that room.
func (j *chatJob) fit(decoder *models.Decoder, history []models.Message) (request models.Request, room int, err error) {
	var system []models.Message
	if j.given("system") {
		system = []models.Message{{Role: "system", Content: j.system}}
	}
	size := decoder.Info().Context
	for request = j.request; ; history = history[2:] {
		request.Messages = slices.Concat(system, history)
		prompt, err := decoder.TokenizeChat(request.Messages)
		if err != nil {
			return request, 0, err
		}
		if room = size - len(prompt); room >= max(min(request.MaxTokens, size/4), 1) || len(history) == 1 {
			break
		}
	}
	if room < 1 {
		return request, 0, badTurn{fmt.Errorf("this turn takes %d tokens with its template, which leaves no room within %s", size-room, j.describeContext(decoder))}
	}
	if len(history) <= len(j.history) {
		j.note("the conversation has outgrown %s, so its oldest turns are forgotten", j.describeContext(decoder))
	}
	j.history = history
	return request, room, nil
}
