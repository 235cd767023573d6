package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Family is the kernels that can do one job. Of those that suit a problem equally, the first is the default.
type Family[T Tile] struct {
	Name     string
	Variants []Variant[T]
}

// NewFamily returns a family of some kernels.
func NewFamily[T Tile](name string, variants []Variant[T]) *Family[T] {
	for i := range variants {
		variants[i].sizes = sizesOf(variants[i].Tile)
	}
	return &Family[T]{name, variants}
}

// Key is where the runtime keeps a family's choice for a class of problems, or with no class, for all.
func Key(family, class string) string { return "ops/" + family + "/" + class }

// Runnable lists the variants that a device has the features for.
func (f *Family[T]) Runnable(device vk.Info) (all []Variant[T]) {
	for _, v := range f.Variants {
		if v.RunsOn(device) {
			all = append(all, v)
		}
	}
	return all
}

// Job is a problem to choose a kernel for.
type Job[T Tile] struct {
	// Class names the problems that share a measured winner. It has no spaces.
	Class string
	// WiderClass, if any, is one that these problems belonged to in a release. Its tuned choice holds until they have their own.
	WiderClass string
	// Cost is false for a variant that cannot do the job. Without it, the table is in order of preference.
	Cost func(Variant[T]) (int64, bool)
	// Shader gives what would be dispatched for a variant, so that the driver can be asked whether that spills.
	Shader func(Variant[T]) pipeline.Shader
}

// Choose is Find, and fails the recording if there is no kernel. It reports whether the recording goes on.
func (f *Family[T]) Choose(r *pipeline.Recorder, job Job[T]) (Variant[T], bool) {
	v, found := f.Find(r, job)
	if !found {
		r.Fail(fmt.Errorf("ops: no %s kernel fits the limits of %s", f.Name, r.Info().Name))
	}
	return v, r.Err() == nil
}

// ChooseFirst is Choose for a table that is in order of preference.
func (f *Family[T]) ChooseFirst(r *pipeline.Recorder, class string) (Variant[T], bool) {
	return f.Choose(r, Job[T]{Class: class})
}

// Find returns the first of these that can do the job: the variant that is forced on the family, that which was
// tuned on this device, that which won on a card of its architecture, and the cheapest that does not spill.
func (f *Family[T]) Find(d Device, job Job[T]) (taken Variant[T], found bool) {
	device, key := d.Info(), Key(f.Name, job.Class)
	able := f.Ranked(device, job)
	suited := slices.DeleteFunc(slices.Clone(able), func(v Variant[T]) bool { return !v.Suits(device) })
	taken, found = firstNamed(able, d.Chosen(Key(f.Name, "")), d.Chosen(key), d.Chosen(Key(f.Name, job.WiderClass)), winners()[device.Architecture][key])
	if !found && len(suited) > 0 {
		taken, found = suited[0], true
		if job.Shader != nil && device.Features.Statistics {
			taken = leastSpilling(suited, func(v Variant[T]) int { return spillsOf(d.Load(job.Shader(v))) })
		}
	}
	if found {
		noteChoice(d, func() Choice { return Choice{f.Name, job.Class, taken.String(), names(able)} })
	}
	return taken, found
}

// Ranked lists the variants that can do a job, the cheapest first.
func (f *Family[T]) Ranked(device vk.Info, job Job[T]) []Variant[T] {
	if job.Cost == nil {
		return f.Runnable(device)
	}
	type costed struct {
		place int
		cost  int64
	}
	var all []costed
	for place, v := range f.Variants {
		if !v.RunsOn(device) {
			continue
		}
		if cost, can := job.Cost(v); can {
			all = append(all, costed{place, cost})
		}
	}
	slices.SortStableFunc(all, func(a, b costed) int { return cmp.Compare(a.cost, b.cost) })
	ranked := make([]Variant[T], len(all))
	for i, c := range all {
		ranked[i] = f.Variants[c.place]
	}
	return ranked
}

func firstNamed[T Tile](variants []Variant[T], wanted ...string) (Variant[T], bool) {
	for _, name := range wanted {
		if i := slices.IndexFunc(variants, func(v Variant[T]) bool { return v.IsNamed(name) }); i >= 0 {
			return variants[i], true
		}
	}
	return Variant[T]{}, false
}

func names[T Tile](variants []Variant[T]) (all []string) {
	for _, v := range variants {
		all = append(all, v.String())
	}
	return all
}

// mostCompiled bounds the search for a kernel that does not spill, since each try is a compilation.
const mostCompiled = 4

// leastSpilling returns the first that does not spill, or else the one that spills least. It keeps
// to the arithmetic of the first, because giving up matrix units costs more than a few spills do.
func leastSpilling[T Tile](ranked []Variant[T], spills func(Variant[T]) int) Variant[T] {
	const arithmetic = CooperativeMatrix | IntegerDot
	best, least, tried := ranked[0], spills(ranked[0]), 1
	for _, v := range ranked[1:] {
		if least == 0 || tried == mostCompiled {
			break
		}
		if v.Needs&arithmetic != ranked[0].Needs&arithmetic {
			continue
		}
		tried++
		if n := spills(v); n < least {
			best, least = v, n
		}
	}
	return best
}

// spillsOf is zero for a kernel that does not compile, so that it is taken and its error is seen.
func spillsOf(kernel *pipeline.Kernel) int {
	statistics, _ := kernel.Statistics()
	return statistics.Spills
}
