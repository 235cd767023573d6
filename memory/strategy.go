package memory

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// Strategy says where data lives, what is kept after use, and how large inputs
// are cut. It never changes a result beyond the order of a sum. Strategies are
// comparable, work as flags, text and JSON, and the zero value is Adaptive.
type Strategy residency.Strategy

func (s Strategy) engine() residency.Strategy { return residency.Strategy(s) }

// The strategies that have no size.
var (
	// Adaptive keeps everything on the device while there is room, and spills when there is not.
	Adaptive = Strategy(residency.Adaptive.Sized(0))
	// Conservative keeps only what the running step needs on the device.
	Conservative = Strategy(residency.Conservative.Sized(0))
	// Aggressive keeps everything on the device, in large blocks, and fails when that does not fit.
	Aggressive = Strategy(residency.Aggressive.Sized(0))
	// Unified places buffers where the host can work on them in place, and stages nothing.
	Unified = Strategy(residency.Unified.Sized(0))
)

// Streaming passes large inputs through a ring of chunks of at most the given bytes.
func Streaming(chunkSize int64) Strategy { return Strategy(residency.Streaming.Sized(chunkSize)) }

// Pool reserves the given bytes when the device is opened, and never allocates again.
func Pool(poolSize int64) Strategy { return Strategy(residency.Pool.Sized(poolSize)) }

// Size returns the chunk size of Streaming or the pool size of Pool, and zero for the others.
func (s Strategy) Size() int64 { return s.engine().Size() }

// String returns a form such as Adaptive or Streaming(64MB), where MB is 2^20 bytes. Sizes are exact.
func (s Strategy) String() string { return s.engine().String() }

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
	for preset := range residency.Presets {
		if p := preset.Sized(0).Policy(); !strings.EqualFold(p.Name, match[1]) || size != "" && p.SizeField == "" {
			continue
		}
		var bytes int64
		var err error
		if size != "" {
			if bytes, err = units.Parse(size); err != nil {
				return err
			}
		}
		if err = preset.Sized(bytes).Check(); err == nil {
			*s = Strategy(preset.Sized(bytes))
		}
		return err
	}
	return notAStrategy(text)
}

// Type names the value in a flag's help.
func (*Strategy) Type() string { return "strategy" }

// MarshalText returns the same as String.
func (s Strategy) MarshalText() ([]byte, error) { return []byte(s.String()), s.engine().Check() }

// UnmarshalText is Set.
func (s *Strategy) UnmarshalText(text []byte) error { return s.Set(string(text)) }

// MarshalJSON returns a name, or an object such as {"Pool":{"pool_size":1048576}}.
func (s Strategy) MarshalJSON() ([]byte, error) {
	p := s.engine().Policy()
	if p.SizeField == "" {
		return []byte(strconv.Quote(p.Name)), nil
	}
	return fmt.Appendf(nil, `{%q:{%q:%d}}`, p.Name, p.SizeField, s.Size()), s.engine().Check()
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
			for preset := range residency.Presets {
				p := preset.Sized(0).Policy()
				if size := fields[p.SizeField]; strings.EqualFold(name, p.Name) && size > 0 {
					return s.Set(fmt.Sprintf("%s:%d", name, size))
				}
			}
		}
	}
	return fmt.Errorf(`%s is not a strategy: write "Adaptive", "Conservative", "Aggressive", "Unified", `+
		`{"Streaming":{"chunk_size":BYTES}} or {"Pool":{"pool_size":BYTES}}`, strings.Join(strings.Fields(string(data)), " "))
}
