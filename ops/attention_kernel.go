package ops

import (
	"github.com/scoria-gpu/scoria/internal/kernel/attention"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

func (a attentionJob) problem() attention.Problem {
	return attention.Problem{
		Units: a.units(), Rows: a.rows(), Keys: a.keys(), Dim: a.dim(),
		Types:     [3]int{int(a.q.dtype), int(a.k.dtype), int(a.v.dtype)},
		IsNarrow:  a.k.dtype != F32 && a.v.dtype != F32,
		IsAligned: a.dim()%attention.Pack == 0 && hasAlignedLines(a.q) && hasAlignedLines(a.k) && hasAlignedLines(a.v),
		AllowF16:  a.options.AllowF16,
	}
}

// hasAlignedLines is true of a tensor of four axes whose lines all start at a pack.
func hasAlignedLines(t Tensor) bool {
	return t.Range().Offset%packBytes == 0 &&
		headPlace{0, t.boundStride(0), t.boundStride(1), t.boundStride(2)}.isAlignedTo(t.dtype.valuesInPack())
}

func (a attentionJob) choose(r *pipeline.Recorder) (attention.Variant, bool) {
	return attention.Family.Choose(r, a.problem().Job(r.Info()))
}

// kernel fits the chosen variant, which can do any part of the job.
func (a attentionJob) kernel(device vk.Info) attention.Kernel {
	k, _ := attention.Fit(a.variant, a.problem(), device)
	return k
}

// splits is among how many workgroups the keys of a tile are shared, as far as there is room for their sums.
func (a attentionJob) splits(k attention.Kernel, device vk.Info, limit pipeline.Limit) int {
	affordable := min(limit.View, limit.Step) / 4 / a.slotBytes()
	return int(max(min(int64(k.Splits(a.problem(), device)), affordable), 1))
}
