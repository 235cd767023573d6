package driver

import (
	"cmp"
	"fmt"
	"time"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// A driver may publish timestamps a little after it signals their submission. This many polls last half a second.
const timestampPolls = 100

// timer implements hal.Timer.
type timer struct {
	device *device
	pool   vulkan.QueryPool
	marks  uint32
}

func (d *device) NewTimer(marks int) (hal.Timer, error) {
	t := &timer{device: d, marks: uint32(marks)}
	create := vulkan.New(vulkan.QueryPoolCreateInfo{QueryType: vulkan.QueryTypeTimestamp, QueryCount: t.marks})
	if err := d.check("vkCreateQueryPool", d.CreateQueryPool(d.handle, create, nil, &t.pool)); err != nil {
		return nil, err
	}
	d.timers.Add(1)
	return t, nil
}

func (c *commands) Mark(of hal.Timer, mark int) {
	t := of.(*timer)
	if mark == 0 {
		c.device.CmdResetQueryPool(c.handle, t.pool, 0, t.marks)
	}
	c.device.CmdWriteTimestamp(c.handle, vulkan.PipelineStageBottomOfPipeBit, t.pool, uint32(mark))
}

func (t *timer) Read() ([]time.Duration, error) {
	d, ticks := t.device, make([]uint64, t.marks)
	r := vulkan.NotReady
	for polls := 0; r == vulkan.NotReady && polls < timestampPolls; polls++ {
		time.Sleep(time.Duration(polls) * pollTime)
		r = d.GetQueryPoolResults(d.handle, t.pool, 0, t.marks, uintptr(8*len(ticks)), unsafe.Pointer(&ticks[0]), 8, vulkan.QueryResult64Bit)
	}
	if err := cmp.Or(d.check("vkGetQueryPoolResults", r), d.Err()); err != nil {
		return nil, err
	} else if r == vulkan.NotReady {
		return nil, fmt.Errorf("vk: %w: it has no timestamps for a finished submission", ErrDriverFailed)
	}
	// Differences survive a clock that wraps, and keep their precision as floats.
	times, valid := make([]time.Duration, len(ticks)), ^uint64(0)>>(64-d.adapter.clockBits)
	start := time.Duration(float64(ticks[0]&valid) * d.adapter.tick)
	for i, tick := range ticks {
		times[i] = start + time.Duration(float64((tick-ticks[0])&valid)*d.adapter.tick)
	}
	return times, nil
}

func (t *timer) Free() {
	t.device.DestroyQueryPool(t.device.handle, t.pool, nil)
	t.device.timers.Add(-1)
}
