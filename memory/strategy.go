package memory

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Strategy says where data lives, what is kept after use, and how large inputs
// are cut. It never changes a result beyond the order of a sum. Strategies are
// comparable, work as flags, text and JSON, and the zero value is Adaptive.
type Strategy struct {
	preset preset
	bytes  int64
}

type preset uint8

const (
	adaptive preset = iota
	conservative
	aggressive
	unified
	streaming
	pooled
)

// The strategies that have no size.
var (
	// Adaptive keeps everything on the device while there is room, and spills when there is not.
	Adaptive = Strategy{preset: adaptive}
	// Conservative keeps only what the running step needs on the device.
	Conservative = Strategy{preset: conservative}
	// Aggressive keeps everything on the device, in large blocks, and fails when that does not fit.
	Aggressive = Strategy{preset: aggressive}
	// Unified places buffers where the host can work on them in place, and stages nothing.
	Unified = Strategy{preset: unified}
)

// Streaming passes large inputs through a ring of chunks of at most the given bytes.
func Streaming(chunkSize int64) Strategy { return Strategy{streaming, chunkSize} }

// Pool reserves the given bytes when the device is opened, and never allocates again.
func Pool(poolSize int64) Strategy { return Strategy{pooled, poolSize} }

// policy is a strategy's settings of the one mechanism behind all six.
type policy struct {
	name      string
	sizeField string // the JSON name of its size, if it has one

	inPlace     bool // buffers are mapped
	spills      bool
	stepAtATime bool // nothing stays on the device after its step, not even an empty block
	follows     bool // the driver's budget is read again and again, and a margin is kept below it
	// New blocks grow from the first size to the largest as more is reserved.
	firstBlock, largestBlock int64
}

var policies = [...]policy{
	adaptive:     {name: "Adaptive", spills: true, follows: true, firstBlock: 4 * units.MiB, largestBlock: 256 * units.MiB},
	conservative: {name: "Conservative", spills: true, stepAtATime: true},
	aggressive:   {name: "Aggressive", firstBlock: 64 * units.MiB, largestBlock: 256 * units.MiB},
	unified:      {name: "Unified", inPlace: true, firstBlock: 2 * units.MiB, largestBlock: 256 * units.MiB},
	streaming:    {name: "Streaming", sizeField: "chunk_size", spills: true, firstBlock: 64 * units.KiB, largestBlock: 16 * units.MiB},
	pooled:       {name: "Pool", sizeField: "pool_size"},
}

func (s Strategy) policy() policy { return policies[s.preset] }

func (s Strategy) check() error {
	if p := s.policy(); p.sizeField != "" && s.bytes <= 0 {
		return fmt.Errorf("%s needs a size above zero, such as %s:64MiB", p.name, strings.ToLower(p.name))
	}
	return nil
}

// Size returns the chunk size of Streaming or the pool size of Pool, and zero for the others.
func (s Strategy) Size() int64 { return s.bytes }

// String returns a form such as Adaptive or Streaming(64MB), where MB is 2^20 bytes. Sizes are exact.
func (s Strategy) String() string {
	name := s.policy().name
	switch {
	case s.policy().sizeField == "":
		return name
	case s.bytes%units.MiB == 0:
		return fmt.Sprintf("%s(%dMB)", name, s.bytes/units.MiB)
	case s.bytes%units.KiB == 0:
		return fmt.Sprintf("%s(%dKB)", name, s.bytes/units.KiB)
	default:
		return fmt.Sprintf("%s(%dB)", name, s.bytes)
	}
}

var strategyPattern = regexp.MustCompile(`^\s*([A-Za-z]+)\s*(?:\((.*)\)|[:=\s](.*?))?\s*$`)

func notAStrategy(text string) error {
	return fmt.Errorf("%q is not a strategy: write adaptive, conservative, aggressive, unified, streaming:SIZE or pool:SIZE", text)
}

// Set parses what String returns, and forms such as streaming:64MiB and pool=1GiB, in any letter case.
func (s *Strategy) Set(text string) error {
	match := strategyPattern.FindStringSubmatch(text)
	if match == nil {
		return notAStrategy(text)
	}
	size := strings.TrimSpace(match[2] + match[3])
	for i, p := range policies {
		if !strings.EqualFold(p.name, match[1]) || size != "" && p.sizeField == "" {
			continue
		}
		parsed := Strategy{preset: preset(i)}
		var err error
		if size != "" {
			if parsed.bytes, err = units.Parse(size); err != nil {
				return err
			}
		}
		if err = parsed.check(); err == nil {
			*s = parsed
		}
		return err
	}
	return notAStrategy(text)
}

// Type names the value in a flag's help.
func (*Strategy) Type() string { return "strategy" }

// MarshalText returns the same as String.
func (s Strategy) MarshalText() ([]byte, error) { return []byte(s.String()), s.check() }

// UnmarshalText is Set.
func (s *Strategy) UnmarshalText(text []byte) error { return s.Set(string(text)) }

// MarshalJSON returns a name, or an object such as {"Pool":{"pool_size":1048576}}.
func (s Strategy) MarshalJSON() ([]byte, error) {
	p := s.policy()
	if p.sizeField == "" {
		return []byte(strconv.Quote(p.name)), nil
	}
	return fmt.Appendf(nil, `{%q:{%q:%d}}`, p.name, p.sizeField, s.bytes), s.check()
}

// UnmarshalJSON reads what MarshalJSON writes, and any string that Set takes.
func (s *Strategy) UnmarshalJSON(data []byte) error {
	text := s.String() // which null leaves as it is
	if json.Unmarshal(data, &text) == nil {
		return s.Set(text)
	}
	var tagged map[string]map[string]int64
	if json.Unmarshal(data, &tagged) == nil && len(tagged) == 1 {
		for name, fields := range tagged {
			for _, p := range policies {
				if size := fields[p.sizeField]; strings.EqualFold(name, p.name) && size > 0 {
					return s.Set(fmt.Sprintf("%s:%d", name, size))
				}
			}
		}
	}
	return fmt.Errorf(`%s is not a strategy: write "Adaptive", "Conservative", "Aggressive", "Unified", `+
		`{"Streaming":{"chunk_size":BYTES}} or {"Pool":{"pool_size":BYTES}}`, strings.Join(strings.Fields(string(data)), " "))
}
