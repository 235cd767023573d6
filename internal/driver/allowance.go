package driver

import (
	"cmp"
	"sync"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// leastShare divides the budget into the part that is always ours.
const leastShare = 16

// budgetQuery keeps the driver's arguments, because replays ask for the budget and must not allocate.
type budgetQuery struct {
	mu         sync.Mutex
	properties *vulkan.PhysicalDeviceMemoryProperties2
	report     *vulkan.PhysicalDeviceMemoryBudgetPropertiesEXT
}

func (q *budgetQuery) prepare() {
	q.properties = vulkan.New(vulkan.PhysicalDeviceMemoryProperties2{})
	q.report = vulkan.Chain(&q.properties.PNext, vulkan.PhysicalDeviceMemoryBudgetPropertiesEXT{})
}

func (d *device) Allowance(kind hal.Kind, held int64) int64 {
	q := &d.budget
	q.mu.Lock()
	defer q.mu.Unlock()
	if d.adapter.Features.MemoryBudget {
		d.instance.GetPhysicalDeviceMemoryProperties2(d.adapter.handle, q.properties)
	}
	var counted [len(d.heapBytes)]bool
	for _, t := range d.types[kind] {
		if i := d.adapter.memory.MemoryTypes[t].HeapIndex; !counted[i] {
			counted[i] = true
			held += headroom(d.adapter.Heaps[i].Bytes, clamp(q.report.HeapBudget[i]), clamp(q.report.HeapUsage[i]), d.heapBytes[i].Load())
		}
		if d.adapter.Type == Discrete {
			break // a card's other heaps are a last resort, not room to plan with
		}
	}
	return max(held, 0)
}

// headroom is negative when we hold more than our share of a heap. Drivers report budgets of zero and above the
// heap's size, usage below what we know we hold, and usage above the budget while we hold nothing. A budget is
// only advice, so a small part of it stays ours whatever others are said to use: the driver can still refuse.
func headroom(size, budget, usage, tally int64) int64 {
	budget = min(cmp.Or(budget, size/5*4), size)
	others := min(max(usage-tally, 0), budget-budget/leastShare)
	return budget - others - tally
}
