package main

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/vk"
)

// titles picks the cases of the chart, whatever their results. Models are always in it.
var titles = map[string]string{
	"gemm-f16": "Matrix product, f16", "gemm-f32": "Matrix product, f32", "gemm-odd": "Odd product, f16", "gemm-thin": "Thin product, f16",
	"matvec-f16": "Matrix × vector, f16", "matvec-q8_0": "Matrix × vector, Q8_0", "matvec-q4_k": "Matrix × vector, Q4_K",
	"add": "Add", "softmax": "Softmax", "rms-norm": "RMS norm", "row-sum": "Row sum",
	"fft": "FFT of 1,024 points", "fft-long": "Long FFT",
	"attention-prompt": "Attention, prompt", "attention-decode": "Attention, decoding", "kmeans": "k-means pass", "chain": "Chain of small steps",
}

// series is a contestant in the chart.
type series struct {
	label, colour string
	seconds       func(*row) float64
}

// The sizes of the chart, in pixels.
const (
	chartWidth, margin, headHeight = 760, 20, 96
	barsLeft, longestBar           = 230, 410
	barHeight, barPitch, groupGap  = 11, 14, 14
)

func (c comparison) series() []series {
	of := func(p peer) func(*row) float64 { return func(r *row) float64 { return r.Peers[p] } }
	all := []series{{"Scoria", "#d9480f", func(r *row) float64 { return r.Seconds }}, {"ggml-vulkan", "#1c6fb8", of(ggml)}}
	if c.PyTorch != "" {
		all = append(all, series{"PyTorch " + c.PyTorch, "#98a1aa", of(pyTorch)})
	}
	return all
}

type drawing struct{ strings.Builder }

func (d *drawing) text(x, y int, style, text string) {
	fmt.Fprintf(&d.Builder, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, style, html.EscapeString(text))
}

func (d *drawing) box(x, y, width int, colour string) {
	fmt.Fprintf(&d.Builder, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\" fill=\"%s\"/>\n", x, y, width, barHeight, colour)
}

const faint = `font-size="11" fill="#57606a"`

// chart draws the speeds in each case, as parts of the fastest.
func (c comparison) chart() string {
	var d drawing
	contestants, device := c.series(), c.Device.Name
	if c.Device.Type == vk.Software {
		device += ", a software driver"
	}
	d.text(margin, 32, `font-size="16" font-weight="bold"`, "Speed on "+device)
	d.text(margin, 52, faint, "The same shapes, in one run. Longer is faster; each case is scaled to its fastest.")
	for i, s := range contestants {
		d.box(margin+110*i, 66, barHeight, s.colour)
		d.text(margin+110*i+16, 76, `font-size="12"`, s.label)
	}
	y := headHeight
	for _, r := range c.Rows {
		title := titles[r.Name]
		if r.Family == "model" {
			title = r.Name
		}
		ran := slices.DeleteFunc(slices.Clone(contestants), func(s series) bool { return s.seconds(r) == 0 })
		if title != "" && len(ran) > 1 {
			y = d.group(y, title, r, ran) + groupGap
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" fill="#1f2328">
<rect width="%[1]d" height="%[2]d" rx="6" fill="#ffffff"/>
%[3]s</svg>
`, chartWidth, y, d.String())
}

// group draws one case, and returns where it ends.
func (d *drawing) group(y int, title string, r *row, ran []series) int {
	size := r.Size
	if r.Family == "model" { // a file's name needs the whole line
		title, size = strings.TrimSuffix(title, " "+r.Operation), r.Operation+", "+size+" tokens"
	}
	d.text(margin, y+barHeight-1, `font-size="13"`, title)
	d.text(margin, y+barPitch+barHeight-1, faint, size)
	least := r.Seconds
	for _, s := range ran {
		least = min(least, s.seconds(r))
	}
	for _, s := range ran {
		width := max(int(longestBar*least/s.seconds(r)), 1)
		d.box(barsLeft, y, width, s.colour)
		d.text(barsLeft+width+6, y+barHeight-1, faint, r.Bound.Describe(r.Rate*r.Seconds/s.seconds(r)))
		y += barPitch
	}
	return y
}
