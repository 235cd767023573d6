package benchmark

import (
	"iter"
	"math"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Images and windows are square, and padded by half a window. With last=1 the channels come last.
const windowAxes = "batch channels side filters window stride groups last"

var (
	convolve = operation{"conv_2d", windowAxes, []string{"conv", "direct_conv"}, func(c Case, n []int) task {
		w := newWindows(c, n)
		return w.product(w.x, w.filter, w.y, func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.Conv(r, in[0], in[1], w.options()) },
			func(at position) (terms []float64) {
				inGroup := w.channels / w.groups
				for tap, from := range w.taps(at) {
					for channel := range inGroup {
						terms = append(terms, w.of(w.filter, tap.in(at.channel, channel))*w.of(w.x, from.in(at.batch, at.channel/(w.filters/w.groups)*inGroup+channel)))
					}
				}
				return terms
			})
	}}
	// The gradients are for one group.
	convInputGradient = operation{"conv_2d_input_gradient", windowAxes, nil, func(c Case, n []int) task {
		w := newWindows(c, n)
		return w.product(w.y, w.filter, w.x, func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
			return ops.ConvInputGradient(r, in[0], in[1], []int{w.side, w.side}, w.options())
		}, func(at position) (terms []float64) {
			for place, tap := range w.over(at) {
				for filter := range w.filters {
					terms = append(terms, w.of(w.filter, tap.in(filter, at.channel))*w.of(w.y, place.in(at.batch, filter)))
				}
			}
			return terms
		})
	}}
	convFilterGradient = operation{"conv_2d_filter_gradient", windowAxes, nil, func(c Case, n []int) task {
		w := newWindows(c, n)
		return w.product(w.x, w.y, w.filter, func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
			return ops.ConvFilterGradient(r, in[0], in[1], []int{w.window, w.window}, w.options())
		}, func(tap position) (terms []float64) {
			for place := range square(w.places) {
				from, inside := w.under(place, tap)
				for batch := 0; inside && batch < w.batch; batch++ {
					terms = append(terms, w.of(w.x, from.in(batch, tap.channel))*w.of(w.y, place.in(batch, tap.batch)))
				}
			}
			return terms
		})
	}}

	maxPool = operation{"max_pool_2d", poolAxes, []string{"pool"}, func(c Case, n []int) task {
		w := newPoolWindows(c, n)
		return task{
			inputs: []array{w.x}, output: w.y,
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.MaxPool(r, in[0], w.poolOptions()) },
			want:   func(i int) (float64, float64) { return w.of(w.x, w.winner(w.positionIn(w.y, i))), 0 },
		}
	}}
	maxPoolGradient = operation{"max_pool_2d_gradient", poolAxes, []string{"pool_gradient"}, func(c Case, n []int) task {
		w := newPoolWindows(c, n)
		return task{
			inputs: []array{w.x, w.y}, output: w.x,
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
				return ops.MaxPoolGradient(r, in[0], in[1], w.poolOptions())
			},
			want: func(i int) (float64, float64) {
				var terms []float64
				at := w.positionIn(w.x, i)
				for place := range w.over(at) {
					if place = place.in(at.batch, at.channel); w.winner(place) == at {
						terms = append(terms, w.of(w.y, place))
					}
				}
				return sum(terms)
			},
		}
	}}
)

const poolAxes = "batch channels side window stride"

// windows is a convolution or a pool from x to y. A gradient has the same array as what it is of.
type windows struct {
	batch, channels, side, filters, window, stride, groups, places int
	channelsLast                                                   bool
	x, filter, y                                                   array
}

func newWindows(c Case, n []int) windows {
	w := windows{batch: n[0], channels: n[1], side: n[2], filters: n[3], window: n[4], stride: n[5], groups: n[6], channelsLast: n[7] == 1}
	w.places = (w.side+w.window/2*2-w.window)/w.stride + 1
	image := func(seed uint64, batch, channels, side int) array {
		if w.channelsLast {
			return random(seed, c.dtype, batch, side, side, channels)
		}
		return random(seed, c.dtype, batch, channels, side, side)
	}
	w.x, w.filter, w.y = image(1, w.batch, w.channels, w.side), image(2, w.filters, w.channels/w.groups, w.window), image(3, w.batch, w.filters, w.places)
	return w
}

func newPoolWindows(c Case, n []int) windows {
	return newWindows(c, []int{n[0], n[1], n[2], n[1], n[3], n[4], n[1], 0})
}

func (w windows) options() ops.ConvOptions {
	padding := [2]int{w.window / 2, w.window / 2}
	return ops.ConvOptions{Stride: []int{w.stride, w.stride}, Padding: [][2]int{padding, padding}, Groups: w.groups, ChannelsLast: w.channelsLast}
}

func (w windows) poolOptions() ops.PoolOptions {
	return ops.PoolOptions{Window: []int{w.window, w.window}, Stride: w.options().Stride, Padding: w.options().Padding}
}

// product is the task of summing products of two of the arrays into f32, in the shape of the third.
func (w windows) product(a, b, result array, record func(*pipeline.Recorder, []ops.Tensor) ops.Tensor, terms func(position) []float64) task {
	return task{
		inputs: []array{a, b}, output: shaped(ops.F32, result.shape...), record: record,
		flops: 2 * float64(w.y.count()) * float64(w.filter.count()/w.filters), inF16: a.dtype == ops.F16,
		want: func(i int) (float64, float64) { return sum(terms(w.positionIn(result, i))) },
	}
}

// position is that of an element in any of the arrays.
type position struct{ batch, channel, row, column int }

func (p position) in(batch, channel int) position { return position{batch, channel, p.row, p.column} }

func (w windows) positionIn(a array, i int) position {
	n := a.shape
	p := position{i / n[3] / n[2] / n[1], i / n[3] / n[2] % n[1], i / n[3] % n[2], i % n[3]}
	if w.channelsLast {
		return position{p.batch, p.column, p.channel, p.row}
	}
	return p
}

func (w windows) of(a array, p position) float64 {
	if w.channelsLast {
		p = position{p.batch, p.row, p.column, p.channel}
	}
	return a.at(((p.batch*a.shape[1]+p.channel)*a.shape[2]+p.row)*a.shape[3] + p.column)
}

func square(side int) iter.Seq[position] {
	return func(yield func(position) bool) {
		for i := 0; i < side*side && yield(position{row: i / side, column: i % side}); i++ {
		}
	}
}

// under is where in x a tap of a place's window lies.
func (w windows) under(place, tap position) (at position, inside bool) {
	at = position{place.batch, place.channel, place.row*w.stride + tap.row - w.window/2, place.column*w.stride + tap.column - w.window/2}
	return at, min(at.row, at.column) >= 0 && max(at.row, at.column) < w.side
}

// taps yields those of a place's window that lie in x, and where.
func (w windows) taps(place position) iter.Seq2[position, position] {
	return func(yield func(tap, at position) bool) {
		for tap := range square(w.window) {
			if at, inside := w.under(place, tap); inside && !yield(tap, at) {
				return
			}
		}
	}
}

// over yields the places whose windows have an element of x, and as which tap.
func (w windows) over(at position) iter.Seq2[position, position] {
	return func(yield func(place, tap position) bool) {
		for place := range square(w.places) {
			corner, _ := w.under(place, position{})
			tap := position{row: at.row - corner.row, column: at.column - corner.column}
			if min(tap.row, tap.column) >= 0 && max(tap.row, tap.column) < w.window && !yield(place, tap) {
				return
			}
		}
	}
}

// winner is the first of a window's greatest elements.
func (w windows) winner(place position) (winner position) {
	greatest := math.Inf(-1)
	for _, at := range w.taps(place) {
		if value := w.of(w.x, at); value > greatest {
			winner, greatest = at, value
		}
	}
	return winner
}
