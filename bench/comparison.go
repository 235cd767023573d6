package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/vk"
)

// peer is something to measure Scoria against.
type peer string

const (
	ggml    peer = "ggml" // the best of its paths at the problem's precision
	ggmlKHR peer = "ggml KHR"
	pyTorch peer = "PyTorch"
	ceiling peer = "ceiling"
	// ownProduct does a convolution's multiplications at the rate of the gemm case of its type.
	ownProduct peer = "own product"
)

// comparison is all that a run found.
type comparison struct {
	Device  vk.Info `json:"device"`
	PyTorch string  `json:"pytorch,omitempty"`
	Rows    []*row  `json:"rows"`
}

// row is Scoria's best result for a problem, and each peer's best seconds.
type row struct {
	benchmark.Result
	Peers map[peer]float64 `json:"peer_seconds"`
}

func (c *comparison) add(result benchmark.Result) *row {
	i := slices.IndexFunc(c.Rows, func(r *row) bool { return r.Name == result.Name && r.Size == result.Size })
	if i < 0 {
		i, c.Rows = len(c.Rows), append(c.Rows, &row{result, map[peer]float64{}})
	}
	r := c.Rows[i]
	if result.Seconds < r.Seconds {
		r.Result = result
	}
	r.keep(ceiling, result.Seconds*result.Share)
	c.relateConvolutions()
	return r
}

// relateConvolutions gives each its time on ownProduct, if that has run.
func (c comparison) relateConvolutions() {
	for _, r := range c.Rows {
		i := slices.IndexFunc(c.Rows, func(product *row) bool { return product.Name == "gemm-"+r.Type })
		if r.Operation != "conv_2d" || i < 0 {
			continue
		}
		n, product := r.Shape, c.Rows[i]
		sums := float64(n["window"] * n["window"] * n["channels"] / n["groups"])
		for _, length := range r.Output.Shape {
			sums *= float64(length)
		}
		n = product.Shape
		r.keep(ownProduct, product.Seconds*sums/(float64(n["m"])*float64(n["n"])*float64(n["k"])))
	}
}

func (r *row) keep(p peer, seconds float64) {
	if best, has := r.Peers[p]; seconds > 0 && (!has || seconds < best) {
		r.Peers[p] = seconds
	}
}

// ratio is Scoria's speed over a peer's, or zero if either did not run.
func (r *row) ratio(p peer) float64 {
	if r.Seconds == 0 {
		return 0
	}
	return r.Peers[p] / r.Seconds
}

func (c comparison) writeTable(out io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, %s\n", c.Device.Name, c.Device.Driver)
	if c.PyTorch != "" {
		fmt.Fprintf(&text, "PyTorch %s\n", c.PyTorch)
	}
	text.WriteString("\ncase\tsize\tScoria\t")
	peers := []peer{ceiling, ggml, ggmlKHR, pyTorch}
	for _, p := range peers {
		fmt.Fprintf(&text, "× %s\t", p)
	}
	text.WriteString("bar\n")
	counts := map[verdict]int{}
	for _, r := range c.Rows {
		fmt.Fprintf(&text, "%s\t%s\t%s\t", r.Name, r.Size, r.Bound.Describe(r.Rate))
		for _, p := range peers {
			if r.ratio(p) == 0 {
				text.WriteString("-\t")
			} else {
				fmt.Fprintf(&text, "%.2f\t", r.ratio(p))
			}
		}
		var verdicts []string
		for _, b := range barsOf(c.Device, r) {
			counts[b.judge(r)]++
			verdicts = append(verdicts, fmt.Sprintf("%g × %s: %s", b.ratio, b.peer, b.judge(r)))
			if !slices.Contains(peers, b.peer) && r.ratio(b.peer) > 0 {
				verdicts[len(verdicts)-1] += fmt.Sprintf(", at %.2f", r.ratio(b.peer))
			}
		}
		text.WriteString(strings.Join(verdicts, "; ") + "\n")
	}
	fmt.Fprintf(&text, "\nbars: %d met, %d missed, %d not measured\n", counts[met], counts[missed], counts[unmeasured])
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}
