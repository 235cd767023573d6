package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
)

func chatArgs(t *testing.T, more ...string) []string {
	template := file(t, "chat.jinja", "\ufeff{% for m in messages %}{{ m.content }}</s>{% endfor %}{% if enable_thinking is false %}!{% endif %}\r\n")
	return slices.Concat([]string{"chat", "--model", decoderData + "llama", "--template", template, "--max-tokens", "3"}, more)
}

func TestChat(t *testing.T) {
	share.To(t, share.LavapipeConda)
	continued := func(prompt string, more ...string) (r generateReport) {
		executeJSON(t, &r, generateArgs(append(more, "--prompt", prompt, "--max-tokens", "3")...)...)
		return r
	}
	first := continued("s</s>a</s>")
	second := continued("s</s>a</s>" + first.Text + "</s>it</s>")

	var report chatReport
	feed(t, "a\r\n\r\nit")
	executeJSON(t, &report, chatArgs(t, "--system", "s")...)
	require.Len(t, report.Turns, 2)
	assert.Equal(t, [][]int32{first.Tokens, second.Tokens}, [][]int32{report.Turns[0].Tokens, report.Turns[1].Tokens})
	assert.LessOrEqual(t, report.Turns[1].PromptTokens, second.PromptTokens-first.PromptTokens)

	// The second turn has no room beside the first, so it is answered as the first was.
	feed(t, "a\na\n")
	status, stdout, stderr := execute(t.Context(), chatArgs(t, "--system", "s", "--think=false", "--context", "9")...)
	assert.Zero(t, status, stderr)
	assert.Equal(t, strings.Repeat(continued("s</s>a</s>!").Text+"\n", 2), stdout)
	assert.Contains(t, stderr, "oldest turns are forgotten")
	assert.Contains(t, stderr, "cut at 3 tokens")
}

func TestChatNamesWhatIsWrong(t *testing.T) {
	for message, c := range map[string]struct {
		stdin string
		args  []string
	}{
		"has no chat template":            {"a", chatArgs(t, "--template", "")},
		"--template: open":                {"a", chatArgs(t, "--template", "absent.jinja")},
		"is empty":                        {"a", chatArgs(t, "--template", file(t, "empty", ""))},
		"--top-p is 0":                    {"a", chatArgs(t, "--top-p", "0")},
		"--top-k is -1":                   {"a", chatArgs(t, "--top-k", "-1")},
		"--min-p is 2":                    {"a", chatArgs(t, "--min-p", "2")},
		"--repetition-penalty is":         {"a", chatArgs(t, "--repetition-penalty", "0")},
		"each strategy in turn":           {"a", chatArgs(t, "--strategy", "all")},
		"within the model's limit of 128": {strings.Repeat("a b ", 100), chatArgs(t)},
		"within --context 4":              {"the ships came in", chatArgs(t, "--context", "4")},
		"not UTF-8":                       {"caf\xe9", chatArgs(t)},
		"NUL bytes":                       {"a\x00", chatArgs(t)},
	} {
		feed(t, c.stdin)
		status, stdout, stderr := execute(t.Context(), c.args...)
		assert.Equal(t, 1, status, message)
		assert.Empty(t, stdout, message)
		assert.Contains(t, stderr, message)
	}
}

func TestChatTakesAShortLineBeforeMoreComes(t *testing.T) {
	input, writer := io.Pipe()
	defer func() { assert.NoError(t, writer.Close()) }()
	lines := make(chan inputLine)
	go sendLines(t.Context(), input, lines)
	_, err := io.WriteString(writer, "a\n")
	require.NoError(t, err)
	assert.Equal(t, inputLine{text: "a"}, <-lines)
}
