package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

const knownHeader = `# Format 1. The bars that are still missed, as written by: make test-cards ARGS=--record
# CARD CASE BAR RATIO, where the ratio is to ggml's in the same run, and more is worse. A ratio of 0 marks an unmeasured bar.
`

// slack is by how much a known miss may grow, so that a new Mesa does not fail the run.
const slack = 1.15

type barKey struct{ card, testCase, bar string }

// known has the ratios of the bars that may be missed.
type known map[barKey]float64

func readKnown(path string) (known, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	all := known{}
	for n, line := range strings.Split(string(text), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		var key barKey
		var ratio float64
		if _, err := fmt.Sscan(line, &key.card, &key.testCase, &key.bar, &ratio); err != nil || !slices.Contains(barNames, key.bar) {
			return nil, fmt.Errorf("%s:%d: want a card, a case, one of the bars %s, and a ratio", path, n+1, strings.Join(barNames, ", "))
		}
		all[key] = ratio
	}
	return all, nil
}

// status is a verdict in the light of the known misses.
type status string

const (
	met        status = "met"
	unmeasured status = "unmeasured"
	missed     status = "MISSED"
	broken     status = "BROKEN"
)

// statusOf counts it as a break if a bar can no longer be measured, or hiding a loop would pass.
func (k known) statusOf(key barKey, v verdict) status {
	switch ratio, isListed := k[key]; {
	case v.isMet:
		return met
	case isListed && v.unmeasured != "" && ratio == 0:
		return unmeasured
	case isListed && v.unmeasured == "" && v.ratio <= ratio*slack:
		return missed
	}
	return broken
}

// update replaces what is known of the cases that ran.
func (k known) update(results []result) {
	for _, r := range results {
		for _, bar := range barNames {
			delete(k, r.key(bar))
		}
		for _, v := range r.verdicts {
			if !v.isMet {
				k[r.key(v.bar)] = v.ratio
			}
		}
	}
}

func (k known) write(path string) error {
	var lines []string
	for key := range maps.Keys(k) {
		lines = append(lines, fmt.Sprintf("%s %s %s %.3g\n", key.card, key.testCase, key.bar, k[key]))
	}
	slices.Sort(lines)
	return os.WriteFile(path, []byte(knownHeader+strings.Join(lines, "")), 0o666)
}
