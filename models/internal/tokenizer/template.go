package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

// template lays out one text or two among the tokens that a model expects around them.
type template []templateItem

// templateItem is some fixed tokens, or the place of a text.
type templateItem struct {
	text int // 1 or 2, or 0 for the tokens
	ids  []int32
	kind int32 // the token type
}

func bertPair(cls, sep int32) template {
	return template{{ids: []int32{cls}}, {text: 1}, {ids: []int32{sep}}, {text: 2, kind: 1}, {ids: []int32{sep}, kind: 1}}
}

func robertaPair(cls, sep int32) template {
	return template{{ids: []int32{cls}}, {text: 1}, {ids: []int32{sep, sep}}, {text: 2}, {ids: []int32{sep}}}
}

func (p template) fixed() (ids []int32) {
	for _, item := range p {
		ids = append(ids, item.ids...)
	}
	return ids
}

func (p template) texts() (texts []int) {
	for _, item := range p {
		if item.text != 0 {
			texts = append(texts, item.text)
		}
	}
	slices.Sort(texts)
	return texts
}

// jsonItem has one of its two fields.
type jsonItem struct {
	SpecialToken, Sequence *struct {
		ID   string
		Kind int32 `json:"type_id"`
	}
}

func (c *component) template(items []jsonItem) (p template, err error) {
	around := 0
	for _, item := range items {
		switch {
		case item.SpecialToken != nil:
			token, ok := c.SpecialTokens[item.SpecialToken.ID]
			if !ok {
				return nil, fmt.Errorf("the template uses the token %.40q, but does not define it", item.SpecialToken.ID)
			}
			if around += len(token.IDs); around > maxAround {
				return nil, fmt.Errorf("the template puts more than the limit of %d tokens beside the text", maxAround)
			}
			p = append(p, templateItem{ids: token.IDs, kind: item.SpecialToken.Kind})
		case item.Sequence == nil:
			return nil, errors.New("the template has an item that is neither a token nor a text")
		case item.Sequence.ID == "B":
			p = append(p, templateItem{text: 2, kind: item.Sequence.Kind})
		default:
			p = append(p, templateItem{text: 1, kind: item.Sequence.Kind})
		}
	}
	return p, nil
}

// templates returns those of a post-processor for one text and for two.
func (c *component) templates() (single, pair template, err error) {
	switch c.Type {
	case "BertProcessing", "RobertaProcessing":
		cls, hasCls := c.Cls[1].(float64)
		sep, hasSep := c.Sep[1].(float64)
		if !hasCls || !hasSep {
			return nil, nil, fmt.Errorf("%s lacks the id of cls or sep", c.Type)
		}
		pair = bertPair(int32(cls), int32(sep))
		if single = pair[:3]; c.Type == "RobertaProcessing" {
			pair = robertaPair(int32(cls), int32(sep))
		}
		return single, pair, nil
	case "TemplateProcessing":
		if single, err = c.template(c.Single); err == nil {
			pair, err = c.template(c.Pair)
		}
		return single, pair, err
	}
	return nil, nil, unsupported("post-processor", c.Type)
}

func (t *Tokenizer) addTemplate(c *component) error {
	if c.Type == "ByteLevel" { // changes offsets only
		return nil
	}
	single, pair, err := c.templates()
	if err != nil {
		return err
	}
	if len(single.texts()) != 1 {
		return errors.New("the template must hold the text exactly once")
	}
	if slices.ContainsFunc(single, func(item templateItem) bool { return item.kind != 0 }) {
		return unsupported("post-processor", "TemplateProcessing with a type_id other than 0 for a single text")
	}
	if t.pair = nil; len(t.prefix)+len(t.suffix) == 0 && slices.Equal(pair.texts(), []int{1, 2}) {
		t.pair = pair
	}
	at := slices.IndexFunc(single, func(item templateItem) bool { return item.text != 0 })
	t.prefix, t.suffix = append(single[:at].fixed(), t.prefix...), append(t.suffix, single[at:].fixed()...)
	return nil
}

// checkTemplate keeps a model from being given a token that the vocabulary lacks.
func (t *Tokenizer) checkTemplate() error {
	for _, id := range slices.Concat(t.prefix, t.suffix, t.pair.fixed()) {
		if _, ok := t.texts[id]; !ok {
			return fmt.Errorf("the token %d that goes around each text is not in the vocabulary", id)
		}
	}
	return nil
}

// Encoding is an encoder's input.
type Encoding struct {
	// Types tell the two texts of a pair apart. They are nil if all are 0.
	IDs, Types []int32
	// Cut says that some tokens were left out.
	Cut bool
}

// EncodeTruncated is [Tokenizer.Encode] with the text cut so that there are at most limit tokens.
// The tokens around the text always stay.
func (t *Tokenizer) EncodeTruncated(text string, limit int) Encoding {
	ids := t.encodeBare(text)
	kept := t.truncate(ids, max(0, limit-len(t.prefix)-len(t.suffix)))
	return Encoding{IDs: slices.Concat(t.prefix, kept, t.suffix), Cut: len(kept) < len(ids)}
}

// PromptLength returns how many of a text's first tokens sentence-transformers takes for those of its prompt.
func (t *Tokenizer) PromptLength(prompt string, limit int) int {
	ids := t.EncodeTruncated(prompt, limit).IDs
	if n := len(ids); n > 0 && t.declaredSpecial[t.texts[ids[n-1]]] {
		return n - 1
	}
	return len(ids)
}

func (t *Tokenizer) truncate(ids []int32, keep int) []int32 {
	if keep = min(keep, len(ids)); t.truncateLeft {
		return ids[len(ids)-keep:]
	}
	return ids[:keep]
}

// PairWith returns a function that encodes a first text together with any second, in at most limit tokens.
// The longer of the two is cut first. A tokenizer without a template for two texts gives no tokens.
func (t *Tokenizer) PairWith(first string, limit int) func(second string) Encoding {
	a, room := t.encodeBare(first), max(0, limit-len(t.pair.fixed()))
	return func(second string) Encoding {
		b := t.encodeBare(second)
		keepA := max(room/2, room-len(b))
		if len(a) > len(b) { // the longer gets an odd token
			keepA = max(keepA, room-room/2)
		}
		keptA := t.truncate(a, keepA)
		texts := [...][]int32{1: keptA, 2: t.truncate(b, room-len(keptA))}
		e := Encoding{Cut: len(a)+len(b) > room}
		for _, item := range t.pair {
			e.IDs = append(append(e.IDs, item.ids...), texts[item.text]...)
			for t.givesTypes && len(e.Types) < len(e.IDs) {
				e.Types = append(e.Types, item.kind)
			}
		}
		return e
	}
}
