package mem

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	defaultSpillThreshold = 0.85
	minPinnedLimit        = units.MiB
	maxStaging            = stagingToControl * MaxBindingBytes
	// stagingToControl is how much larger staging is than the room for Bindings.
	stagingToControl = 4
	// stagingPieces is how many pieces of a transfer fit in staging: enough to fill one while others move.
	stagingPieces = 8
	// keptBlocksInBudget keeps the slack of the blocks that small, kept buffers share below a hundredth of the budget.
	keptBlocksInBudget = 128

	// budgetInterval is how long Adaptive trusts a reading of the driver's budget.
	budgetInterval = 50 * time.Millisecond
	// ceilingLife is how long a refusal by the driver counts for more than its budget.
	ceilingLife = 10 * time.Second
)

// space is the allocator under a strategy and a budget: its pools, and their limits.
type space struct {
	*alloc.Allocator
	driver   hal.Device
	strategy residency.Strategy
	policy   residency.Policy

	budget    int64   // the user's; zero for none
	threshold float64 // likewise
	// marginWanted says that something which was spilled only to get below the threshold has had to come back.
	marginWanted bool
	refreshed    time.Time
	// ceiling is how much the driver gave before it last refused.
	ceiling int64
	refused time.Time

	// local holds buffers that the host does not read in place, and shared those that it does.
	local, shared *alloc.Pool
	// A paged program's buffers that always stay are apart from those that pass, whose holes would waste the budget.
	kept, ring         *alloc.Pool
	uploads, downloads *alloc.Pool
	backings, controls *alloc.Pool
}

func (s *space) open(driver hal.Device, info vk.Info, config Config) error {
	s.Allocator, s.driver = alloc.New(driver, len(info.Heaps), info.Limits.AllocationBytes), driver
	s.budget, s.threshold = config.Budget, config.SpillThreshold
	s.kept, s.ring = &alloc.Pool{Account: &s.Device}, &alloc.Pool{Account: &s.Device}
	s.createHostPools(cmp.Or(config.PinnedLimit, max(driver.Allowance(hal.HostCached, 0)/4, minPinnedLimit)))
	if s.adoptStrategy(config.Strategy); s.strategy.Is(residency.Pool) {
		if err := s.reservePool(); err != nil {
			return err
		}
	}
	return s.reserveAhead(config.HintedPeak)
}

func (s *space) createHostPools(pinnedLimit int64) {
	// Staging has a share of its own, so that neither spilled data nor Bindings can block a transfer.
	s.Staging.Name, s.Control.Name = "the staging area", "the room for bindings"
	aside := min(pinnedLimit/2, maxStaging+maxStaging/stagingToControl)
	s.shareOutStaging(aside)
	s.Pinned.Limit = pinnedLimit - aside
	s.Pinned.Name = fmt.Sprintf("the limit on pinned memory, less the %s of its %s that staging keeps,", units.Format(aside), units.Format(pinnedLimit))
	hostPool := func(a *alloc.Account, kind hal.Kind) *alloc.Pool {
		return &alloc.Pool{Account: a, Kind: kind, FirstBlock: 256 * units.KiB, LargestBlock: 64 * units.MiB}
	}
	s.uploads, s.downloads = hostPool(&s.Staging, hal.HostUpload), hostPool(&s.Staging, hal.HostCached)
	s.backings, s.controls = hostPool(&s.Pinned, hal.HostCached), hostPool(&s.Control, hal.DeviceMapped)
}

func (s *space) shareOutStaging(bytes int64) {
	s.Control.Limit = units.RoundDown(bytes/(stagingToControl+1), Granule)
	s.Staging.Limit = bytes - s.Control.Limit
}

func (s *space) largestPiece() int64 {
	return units.RoundDown(min(s.Staging.Limit/stagingPieces, s.Largest), Granule)
}

// adoptStrategy needs an empty device if it changes where buffers live.
func (s *space) adoptStrategy(strategy residency.Strategy) {
	if next := strategy.Policy(); s.local == nil || next.InPlace != s.policy.InPlace {
		s.local = &alloc.Pool{Account: &s.Device, Kind: hal.DeviceLocal}
		if s.shared = s.local; next.InPlace {
			s.local.Kind, s.shared = hal.DeviceMapped, &alloc.Pool{Account: &s.Device, Kind: hal.HostCached}
		}
	}
	s.strategy, s.policy = strategy, strategy.Policy()
	for _, p := range []*alloc.Pool{s.local, s.shared} {
		p.FirstBlock, p.LargestBlock = s.policy.FirstBlock, s.policy.LargestBlock
	}
	s.Device.Frugal = s.policy.StepAtATime
	s.refresh(0)
}

// reservePool takes all the memory that the Pool strategy will ever use.
func (s *space) reservePool() error {
	size := s.strategy.Size()
	if size > s.Device.Limit {
		return s.shortage(&s.Device, "the pool", size, nil)
	}
	s.Device.Name, s.Device.Limit = "the pool", size
	beside := max(size/8, minPinnedLimit)
	if s.shareOutStaging(min(s.Staging.Limit+s.Control.Limit, beside)); beside < s.Pinned.Limit {
		s.Pinned.Name, s.Pinned.Limit = "the limit on pinned memory beside the pool", beside
	}
	s.uploads, s.controls.Kind = s.downloads, hal.HostCached
	for _, p := range []*alloc.Pool{s.local, s.downloads, s.controls, s.backings} {
		a := p.Account
		p.Fixed = true
		if err := s.Reserve(p, a.Limit); errors.Is(err, hal.ErrOutOfMemory) {
			return s.shortage(a, "reserving it", a.Limit, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// refresh sets the limit to the lowest of the user's budget, the driver's, and what the driver was seen to give.
// The driver's is advice, and counts as no less than a floor.
func (s *space) refresh(floor int64) {
	d := &s.Device
	allowed := max(s.driver.Allowance(s.local.Kind, d.Reserved), floor)
	if s.policy.InPlace {
		allowed = max(allowed, s.driver.Allowance(hal.HostCached, d.Reserved))
	}
	if s.refreshed = clock.Now(); s.refreshed.Sub(s.refused) > ceilingLife {
		s.ceiling = 0
	}
	d.Name, d.Limit = "the driver's budget", allowed
	if s.budget > 0 && s.budget <= allowed {
		d.Name, d.Limit = "the budget", s.budget
	}
	if s.ceiling > 0 && s.ceiling < d.Limit {
		d.Name, d.Limit = "what the driver really gives", s.ceiling
	}
	s.kept.FirstBlock, s.kept.LargestBlock = d.Limit/keptBlocksInBudget, d.Limit/keptBlocksInBudget
}

func (s *space) isStale() bool {
	return (s.policy.Follows || s.ceiling > 0) && clock.Since(s.refreshed) > budgetInterval
}

// learnFrom lowers the limit when the driver has refused what its budget allowed,
// with nothing left to spill. Programs are then planned for less.
func (s *space) learnFrom(err error) {
	if full, ok := errors.AsType[*Shortage](err); ok && errors.Is(full.Cause, hal.ErrOutOfMemory) && full.account == &s.Device {
		s.ceiling, s.refused = max(s.Device.Reserved, (s.Device.Reserved+full.Requested)/2), clock.Now()
		s.refresh(0)
	}
}

// comfortable is how much may be live before spilling starts.
func (s *space) comfortable() int64 {
	if !s.policy.Follows {
		return s.Device.Limit
	}
	return int64(float64(s.Device.Limit) * cmp.Or(s.threshold, defaultSpillThreshold))
}

// forPaging keeps the margin only if the user set it, or if the limit is the driver's, which other programs move.
func (s *space) forPaging() int64 {
	if s.threshold == 0 && s.Device.Limit == s.budget {
		return s.budget
	}
	return (s.comfortable()*7 + s.Device.Limit) / 8
}

func (s *space) heeds(hintedPeak int64) bool {
	return s.strategy.Is(residency.Adaptive) && hintedPeak > 0 && hintedPeak <= s.comfortable()
}

func (s *space) reserveAhead(hintedPeak int64) error {
	if hintedPeak < 0 {
		return fmt.Errorf("memory: the hinted peak %d is negative", hintedPeak)
	}
	if !s.heeds(hintedPeak) {
		return nil
	}
	// A span is found by its size class, so the last buffer needs an eighth to spare.
	size := alloc.Footprint(hintedPeak + hintedPeak/8)
	err := s.Reserve(s.local, min(size, s.comfortable()))
	if err == nil {
		err = s.Reserve(s.uploads, min(size, s.Staging.Limit/2))
	}
	if errors.Is(err, hal.ErrOutOfMemory) {
		return nil // the work will find out what the driver does give
	}
	return err
}

func (s *space) homeOf(e *extent) *alloc.Pool {
	switch b := e.owner; {
	case e.isWindow():
		return s.local
	case b.Image() != nil && s.policy.InPlace: // mapped memory may take no images
		return s.kept
	case b.usage == residency.Transfer:
		return s.backings
	case b.usage == residency.Binding:
		return s.controls
	case b.hostWriteOnly:
		return s.local
	default:
		return s.shared
	}
}
