package models

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ardanlabs/jinja"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// Message is one turn of a conversation.
type Message struct {
	// Role is "system", "user", "assistant", or another that the model's template knows.
	Role    string `json:"role"`
	Content string `json:"content"`
}

// TokenizeChat returns the tokens that a request with these messages starts from: the conversation in the model's
// chat template, and the opening of the assistant's turn.
func (d *Decoder) TokenizeChat(messages []Message) ([]int32, error) {
	if err := d.lifetime().Err(); err != nil {
		return nil, err
	}
	tokens, err := d.tokenizeChat(messages)
	return tokens, named(err)
}

func (d *Decoder) tokenizeChat(messages []Message) ([]int32, error) {
	if err := d.needTokenizer(); err != nil {
		return nil, err
	}
	text, err := d.chat.render(messages)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.loader.files.Path, err)
	}
	return d.tokenizer.EncodeChat(text), nil
}

// chatTemplate turns messages into a prompt. It is compiled at first use, so that a model whose template is faulty still continues texts.
type chatTemplate struct {
	source    string
	variables map[string]any
	compiled  func() (*jinja.Template, error)
}

func readChatTemplate(files *checkpoint.Checkpoint, o DecoderOptions) (c chatTemplate, err error) {
	c.variables = map[string]any{"add_generation_prompt": true, "tools": nil, "documents": nil}
	if files.Config != nil {
		err = c.readFolder(files.Path)
	} else if err = c.readGGUF(files.Metadata); err != nil {
		err = fmt.Errorf("%s: %w", files.Path, err)
	}
	if err != nil {
		return c, err
	}
	for name, value := range o.ChatVariables {
		if jinja.FromGoValue(value).IsUndefined() {
			return c, fmt.Errorf("the chat variable %q is of type %T, which a template cannot take", name, value)
		}
		c.variables[name] = value
	}
	c.source = cmp.Or(o.ChatTemplate, c.source)
	c.compiled = sync.OnceValues(func() (*jinja.Template, error) { return jinja.Compile(spacedAsInPython(c.source)) })
	return c, nil
}

// templateTag matches a comment, or an expression or statement with whatever its strings hold.
var templateTag = regexp.MustCompile(`(?s)\{#.*?#\}|\{[{%](?:'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*"|[^'"])*?[}%]\}`)

// spacedAsInPython makes the interpreter give the white space that Python's Jinja does. It would keep carriage returns and
// the last newline. It also trims the text nearest to a tag, however many tags lie between, and takes the first text for
// the start of a line. So each tag with no text before it gets a space of its own to trim.
func spacedAsInPython(source string) string {
	source = strings.TrimSuffix(strings.ReplaceAll(source, "\r\n", "\n"), "\n")
	var spaced strings.Builder
	done := 0
	for _, at := range templateTag.FindAllStringIndex(source, -1) {
		tag := source[at[0]:at[1]]
		if at[0] == done {
			tag = " " + tag[:2] + "-" + strings.TrimPrefix(tag[2:], "-")
		}
		spaced.WriteString(source[done:at[0]] + tag)
		done = at[1]
	}
	return spaced.String() + source[done:]
}

func (c *chatTemplate) readFolder(folder string) error {
	for _, name := range []string{"special_tokens_map.json", "tokenizer_config.json"} {
		var settings map[string]any
		if err := checkpoint.ReadOptionalJSON(filepath.Join(folder, name), &settings); err != nil {
			return err
		}
		for key, value := range settings {
			if token, ok := value.(map[string]any); ok {
				value = token["content"]
			}
			if text, ok := value.(string); ok && strings.HasSuffix(key, "_token") {
				c.variables[key] = text
			}
		}
		c.source = cmp.Or(defaultTemplate(settings["chat_template"]), c.source)
	}
	own, err := checkpoint.ReadFile(filepath.Join(folder, "chat_template.jinja"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	c.source = string(own)
	return err
}

// defaultTemplate takes a template, or a list of named ones.
func defaultTemplate(value any) string {
	list, _ := value.([]any)
	for _, entry := range list {
		if named, _ := entry.(map[string]any); named["name"] == "default" {
			value = named["template"]
		}
	}
	source, _ := value.(string)
	return source
}

func (c *chatTemplate) readGGUF(m checkpoint.Metadata) error {
	var s configReader
	c.source = metadataOr(&s, m, "tokenizer.chat_template", "")
	texts := metadataOr[[]string](&s, m, "tokenizer.ggml.tokens", nil)
	for variable, key := range map[string]string{"bos_token": "bos", "eos_token": "eos", "unk_token": "unknown", "pad_token": "padding"} {
		if id := metadataOr[int64](&s, m, "tokenizer.ggml."+key+"_token_id", -1); id >= 0 && id < int64(len(texts)) {
			c.variables[variable] = texts[id]
		}
	}
	return s.err
}

func (c *chatTemplate) render(messages []Message) (text string, err error) {
	switch unnamed := slices.IndexFunc(messages, func(m Message) bool { return m.Role == "" }); {
	case c.source == "":
		return "", errors.New("the model has no chat template, so it takes only plain prompts; look for its Instruct or Chat version, or give a template")
	case len(messages) == 0:
		return "", errors.New("a conversation needs at least one message")
	case unnamed >= 0:
		return "", fmt.Errorf("message %d has no role", unnamed)
	}
	// A template is a program from a model's files, and its interpreter is not ours.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("the chat template: %w", err)
		}
	}()
	template, err := c.compiled()
	if err != nil {
		return "", err
	}
	var turns []jinja.Value
	for _, m := range messages {
		turn := jinja.NewDict() // which keeps the order of its keys, for tojson
		turn.AsDict().Set("role", jinja.NewString(m.Role))
		turn.AsDict().Set("content", jinja.NewString(m.Content))
		turns = append(turns, turn)
	}
	variables := maps.Clone(c.variables)
	variables["messages"] = turns
	return template.Render(variables)
}
