package workload

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// The picture's size, and the edges of the chart in it.
const (
	plotWidth, plotHeight                        = 820, 560
	chartLeft, chartRight, chartTop, chartBottom = 110, 790, 90, 430
	workColour                                   = "#d55e00"
)

// roof is the best rate at each intensity: a slope of bytes a second up to a level of operations.
type roof struct {
	name, colour, dashes string
	bytes, flops         float64
}

// roofsOf lists the solid lines last, so that they cover the others.
func roofsOf(c Ceilings) (roofs []roof) {
	if c.F16 != c.F32 {
		roofs = append(roofs, roof{"f16 peak", "#56b4e9", "7 4", c.Bandwidth, c.F16})
	}
	return append(roofs,
		roof{"f32 peak", "#0072b2", "7 4", c.Bandwidth, c.F32},
		roof{"fed over the link", "#009e73", "2 4", min(c.OrdinaryUpload, c.Bandwidth), c.Product},
		roof{"f32 products", "#0072b2", "none", c.Bandwidth, c.Product},
		roof{"CPU, plain Go", "#777777", "none", c.CPUBandwidth, c.CPUF32},
	)
}

// axis maps powers of ten, from first to last, to pixels.
type axis struct{ first, last, from, to float64 }

func (a *axis) include(value float64) {
	const margin = 0.15
	a.first, a.last = min(a.first, math.Floor(math.Log10(value)-margin)), max(a.last, math.Ceil(math.Log10(value)+margin))
}

func (a axis) at(value float64) float64 {
	return a.from + (a.to-a.from)*(math.Log10(value)-a.first)/(a.last-a.first)
}

func (a axis) ticks() (values []float64) {
	const mostGaps = 10
	for power := a.first; power <= a.last; power += math.Ceil((a.last - a.first) / mostGaps) {
		values = append(values, math.Pow10(int(power)))
	}
	return values
}

type plot struct {
	bytes.Buffer
	x, y axis
}

func (p *plot) add(format string, args ...any) { p.Write(fmt.Appendf(nil, format+"\n", args...)) }

func (p *plot) text(x, y float64, attributes, text string) {
	var escaped bytes.Buffer
	xml.Escape(&escaped, []byte(text))
	p.add(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, &escaped)
}

// Roofline returns an SVG picture of the ceilings, with the work where its advice predicts it.
func Roofline(title string, p Profile, c Ceilings, b Budget) ([]byte, error) {
	a, err := Advise(p, c, b)
	if err != nil {
		return nil, err
	}
	// A logarithmic axis has no zero, so such work is drawn at a low intensity with its true rate of bytes.
	const leastIntensity = 0.002
	intensity, label := max(p.ComputeIntensity, leastIntensity), units.FormatSI(p.FLOPs()/a.PredictedSeconds, "FLOP/s")
	if p.ComputeIntensity < leastIntensity {
		label = units.FormatSI(p.Bytes()/a.PredictedSeconds, "B/s") + ", next to no arithmetic"
	}
	rate, roofs := intensity*max(p.Bytes(), 1)/a.PredictedSeconds, roofsOf(c)

	g := plot{x: axis{-1, 2, chartLeft, chartRight}, y: axis{math.Inf(1), math.Inf(-1), chartBottom, chartTop}}
	g.x.include(intensity)
	g.y.include(rate)
	for _, r := range roofs {
		g.x.include(r.flops / r.bytes)
	}
	for _, r := range roofs {
		g.y.include(r.flops)
		g.y.include(r.bytes * math.Pow10(int(g.x.first)))
	}
	g.add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#222222">`, plotWidth, plotHeight)
	g.add(`<rect width="100%%" height="100%%" fill="white"/>`)
	g.text(chartLeft, 30, `font-size="16" font-weight="bold"`, title)
	g.text(chartLeft, 52, "", p.String())
	g.text(chartLeft, 70, "", fmt.Sprintf("%v in a budget of %s: %s a run, against %s on the CPU",
		a.Strategy, units.Format(a.BudgetBytes), units.FormatSeconds(a.PredictedSeconds), units.FormatSeconds(a.CPUSeconds)))
	g.drawAxes()
	for i, r := range roofs {
		g.drawRoof(i, r)
	}
	g.drawWork(intensity, rate, min(c.Product, intensity*c.Bandwidth), fmt.Sprintf("%s, bound by %s", label, a.Bound))
	g.add(`</svg>`)
	return g.Bytes(), nil
}

func (p *plot) drawAxes() {
	for _, value := range p.x.ticks() {
		p.add(`<path d="M%.1f %dV%d" stroke="#e4e4e4"/>`, p.x.at(value), chartTop, chartBottom)
		p.text(p.x.at(value), chartBottom+18, `text-anchor="middle"`, fmt.Sprint(value))
	}
	for _, value := range p.y.ticks() {
		p.add(`<path d="M%d %.1fH%d" stroke="#e4e4e4"/>`, chartLeft, p.y.at(value), chartRight)
		p.text(chartLeft-8, p.y.at(value)+4, `text-anchor="end"`, units.FormatSI(value, "FLOP/s"))
	}
	p.add(`<path d="M%d %dV%dH%d" stroke="#222222" fill="none"/>`, chartLeft, chartTop, chartBottom, chartRight)
	p.text((chartLeft+chartRight)/2, chartBottom+40, `text-anchor="middle"`, "compute intensity, FLOPs a byte")
}

// drawRoof also draws the roof's entry in the legend.
func (p *plot) drawRoof(entry int, r roof) {
	style := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`, r.colour, r.dashes)
	p.add(`<path d="M%d %.1fL%.1f %.1fH%d" %s/>`,
		chartLeft, p.y.at(r.bytes*math.Pow10(int(p.x.first))), p.x.at(r.flops/r.bytes), p.y.at(r.flops), chartRight, style)
	x, y := float64(chartLeft+entry/3*360), float64(chartBottom+70+entry%3*22)
	p.add(`<path d="M%.1f %.1fh28" %s/>`, x, y-4, style)
	p.text(x+36, y, "", fmt.Sprintf("%s: %s, %s", r.name, units.FormatSI(r.bytes, "B/s"), units.FormatSI(r.flops, "FLOP/s")))
}

// drawWork joins the work to the roof above it. Its label goes below, where the roofs leave room, and toward the middle.
func (p *plot) drawWork(intensity, rate, roofRate float64, label string) {
	x, y := p.x.at(intensity), p.y.at(rate)
	p.add(`<path d="M%.1f %.1fV%.1f" stroke="%s" stroke-dasharray="2 2"/>`, x, y, p.y.at(roofRate), workColour)
	p.add(`<circle cx="%.1f" cy="%.1f" r="6" fill="%s" stroke="white"/>`, x, y, workColour)
	anchor, shift := "start", 10.0
	if x > chartRight-260 {
		anchor, shift = "end", -10
	}
	style := fmt.Sprintf(`text-anchor="%s" font-weight="bold" `, anchor)
	for _, paint := range []string{`stroke="white" stroke-width="5" stroke-linejoin="round"`, `fill="` + workColour + `"`} {
		p.text(x+shift, min(y+18, chartBottom-5), style+paint, label)
	}
}
