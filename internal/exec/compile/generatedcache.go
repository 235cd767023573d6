package compile

import (
	"container/list"
	"runtime"
	"sync"
	"weak"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// mostGenerated bounds the generated kernels that a device keeps for recordings yet to come.
const mostGenerated = 1024

// generatedCache keeps the kernels of the forms that were asked for last. Whatever may still use an evicted one points to it: a program,
// a plan, an encoding that the device has not finished, a profile. So its pipeline is freed when the collector finds that nothing does.
type generatedCache struct {
	mu     sync.Mutex
	most   int
	recent list.List // of keptForm, the latest first
	byForm map[ir.Form]*list.Element
	// alive has the evicted ones too, by their keys, so that none is compiled twice.
	alive     map[string]weak.Pointer[Kernel]
	pipelines map[hal.Pipeline]struct{}
}

type keptForm struct {
	form   ir.Form
	kernel *Kernel
}

func newGeneratedCache() *generatedCache {
	return &generatedCache{
		most: mostGenerated, byForm: map[ir.Form]*list.Element{}, alive: map[string]weak.Pointer[Kernel]{}, pipelines: map[hal.Pipeline]struct{}{},
	}
}

// KeepGenerated replaces the bound on generated kernels, for tests.
func (c *Compiler) KeepGenerated(most int) {
	g := c.generated
	g.mu.Lock()
	defer g.mu.Unlock()
	g.most = most
	g.trim()
}

func (g *generatedCache) find(form ir.Form) *Kernel {
	g.mu.Lock()
	defer g.mu.Unlock()
	kept := g.byForm[form]
	if kept == nil {
		return nil
	}
	g.recent.MoveToFront(kept)
	return kept.Value.(keptForm).kernel
}

// add returns the kernel, or an equal one that is still alive.
func (g *generatedCache) add(form ir.Form, k *Kernel) *Kernel {
	g.mu.Lock()
	defer g.mu.Unlock()
	if earlier := g.alive[k.key].Value(); earlier != nil {
		k = earlier
	} else {
		k.isGenerated, g.alive[k.key] = true, weak.Make(k)
		runtime.AddCleanup(k, g.forget, k.key)
	}
	if g.byForm[form] == nil {
		g.byForm[form] = g.recent.PushFront(keptForm{form, k})
	}
	g.trim()
	return k
}

func (g *generatedCache) trim() {
	for g.recent.Len() > g.most {
		delete(g.byForm, g.recent.Remove(g.recent.Back()).(keptForm).form)
	}
}

func (g *generatedCache) forget(key string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.alive[key].Value() == nil {
		delete(g.alive, key)
	}
}

// freeWithKernel is for a generated kernel that has just been compiled.
func (c *Compiler) freeWithKernel(k *Kernel) {
	g := c.generated
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pipelines[k.compiled] = struct{}{}
	runtime.AddCleanup(k, c.freeUnused, k.compiled)
}

func (c *Compiler) freeUnused(p hal.Pipeline) {
	if c.guard.Enter() != nil { // closing frees them all
		return
	}
	defer func() { _ = c.guard.Leave() }()
	g := c.generated
	g.mu.Lock()
	delete(g.pipelines, p)
	g.mu.Unlock()
	p.Free()
}

func (g *generatedCache) free() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for p := range g.pipelines {
		p.Free()
	}
	clear(g.pipelines)
	g.most = 0 // or the kernels' cleanups would keep the closed device for ever
	g.trim()
}
