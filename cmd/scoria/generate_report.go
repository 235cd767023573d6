package main

import (
	"fmt"
	"strconv"

	"github.com/scoria-gpu/scoria/models"
)

// completionReport is one text that a decoder wrote.
type completionReport struct {
	Text         string      `json:"text"`
	Tokens       []int32     `json:"tokens"`
	Stop         models.Stop `json:"stop"`
	PromptTokens int         `json:"prompt_tokens"`
	PromptSpeed  float64     `json:"prompt_tokens_per_second"`
	Speed        float64     `json:"tokens_per_second"`
}

func newCompletionReport(g models.Generation) completionReport {
	c := g.Completions[0]
	return completionReport{
		Text: c.Text, Tokens: append([]int32{}, c.Tokens...), Stop: c.Stop, PromptTokens: g.Prompts.Tokens,
		PromptSpeed: g.Prompts.TokensPerSecond(), Speed: g.Decoding.TokensPerSecond(),
	}
}

type generateReport struct {
	Model string `json:"model"`
	completionReport
	Precision string `json:"precision"`
	runReport
}

func (r *generateReport) heading() [][]string {
	return [][]string{
		{"model", r.Model},
		{"device", fmt.Sprintf("%s, %s, %s", r.Device, r.DeviceType, r.Precision)},
		{"tokens", fmt.Sprintf("%d in the prompt, %d new", r.PromptTokens, len(r.Tokens))},
		{"text", strconv.Quote(r.Text)},
	}
}

func (r *generateReport) figures() []figure {
	return append(r.runReport.figures(), figure{"prompt/s", fmt.Sprintf("%.1f", r.PromptSpeed)}, figure{"tokens/s", fmt.Sprintf("%.1f", r.Speed)})
}
