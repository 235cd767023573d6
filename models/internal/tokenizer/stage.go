package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Real stages have at most 320 KiB and under ten steps, make a text at most some dozen times as long, and put one token beside it.
const (
	maxStageSize = units.MiB
	maxSteps     = 64
	maxGrowth    = 1 << 10
	maxAround    = 1 << 10
)

// stage is the steps of normalizing, splitting, post-processing or decoding. It is nil if the file has none.
type stage []*component

func (s *stage) UnmarshalJSON(data []byte) error {
	if len(data) > maxStageSize {
		return fmt.Errorf("a stage of the tokenizer has %d bytes, over the limit of %s", len(data), units.Format(maxStageSize))
	}
	var root *component
	if err := json.Unmarshal(data, &root); err != nil || root == nil {
		return err
	}
	if *s = root.appendSteps(stage{}); len(*s) > maxSteps {
		return fmt.Errorf("a stage of the tokenizer has %d steps, over the limit of %d", len(*s), maxSteps)
	}
	return nil
}

func (s stage) has(kind string) bool {
	return slices.ContainsFunc(s, func(c *component) bool { return c.Type == kind })
}

// appendSteps flattens sequences.
func (c *component) appendSteps(steps stage) stage {
	if c == nil {
		return steps
	}
	if c.Type != "Sequence" {
		return append(steps, c)
	}
	for _, child := range slices.Concat(c.Normalizers, c.Pretokenizers, c.Processors, c.Decoders) {
		steps = child.appendSteps(steps)
	}
	return steps
}

// checkGrowth refuses steps that could together fill memory from a short text.
func checkGrowth(stages ...stage) error {
	total := 1
	for _, c := range slices.Concat(stages...) {
		if total *= c.growth(); total > maxGrowth {
			return fmt.Errorf("at %.40q, its steps could make a text longer by more than the limit of %d times", c.Type, maxGrowth)
		}
	}
	return nil
}

// growth is about the most by which a step multiplies the bytes of a text.
func (c *component) growth() int {
	switch c.Type {
	case "Replace":
		return max(1, units.DivideUp(len(c.Content), max(1, len(c.Pattern.String))))
	case "Prepend":
		return 1 + len(c.Prepend)
	case "Metaspace":
		return 1 + len(cmp.Or(c.Replacement, spaceMark))
	case "Precompiled":
		table, _ := parseCharacterMap(c.CharacterMap) // building it reports the error
		return max(1, table.longestReplacement())
	case "NFKC", "NFKD":
		return 11
	case "NFC", "NFD", "BertNormalizer", "ByteLevel":
		return 3
	case "Lowercase":
		return 2
	}
	return 1
}
