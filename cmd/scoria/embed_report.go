package main

import (
	"bytes"
	"fmt"
	"io"

	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
)

type embedReport struct {
	Model     string `json:"model"`
	Rows      int64  `json:"rows"`
	Columns   int    `json:"columns"`
	MaxTokens int    `json:"max_tokens"`
	CutTexts  int64  `json:"cut_texts"`
	runReport
}

func (r *embedReport) heading() [][]string {
	return [][]string{
		{"model", fmt.Sprintf("%s, up to %d tokens", r.Model, r.MaxTokens)},
		{"device", fmt.Sprintf("%s, %s", r.Device, r.DeviceType)},
		{"vectors", fmt.Sprintf("%d rows, %d columns", r.Rows, r.Columns)},
	}
}

// vectorPrinter prints vectors as they come: as lines of CSV, or as the first member of a report's JSON.
type vectorPrinter struct {
	out      io.Writer
	asJSON   bool
	hasBegun bool
}

const embeddingsOpening = `{"embeddings":[`

func (p *vectorPrinter) print(vector []float32) error {
	before, after := "", byte('\n')
	if p.asJSON && p.hasBegun {
		before, after = ",[", ']'
	} else if p.asJSON {
		before, after = embeddingsOpening+"[", ']'
	}
	text := append(matrixfile.AppendText([]byte(before), vector, ','), after)
	p.hasBegun = true
	_, err := p.out.Write(text)
	return err
}

func (p *vectorPrinter) finish(r *embedReport) error {
	if !p.asJSON {
		return nil
	}
	var object bytes.Buffer
	if err := writeJSON(&object, r); err != nil {
		return err
	}
	before := embeddingsOpening
	if p.hasBegun {
		before = ""
	}
	_, err := fmt.Fprintf(p.out, "%s],%s", before, object.Bytes()[len("{"):])
	return err
}
