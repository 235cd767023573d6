package catalog

import (
	"iter"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Listing is a family with its tile type left out, so that all families fit in one list.
type Listing struct {
	Name    string
	Kernels []Kernel
}

// Kernel is what any [Variant] can tell.
type Kernel interface {
	String() string
	IsNamed(name string) bool
	Suits(vk.Info) bool
	RunsOn(vk.Info) bool
	Specialized(constants ...int) pipeline.Shader
}

// Listing lists the family.
func (f *Family[T]) Listing() Listing {
	l := Listing{Name: f.Name}
	for _, v := range f.Variants {
		l.Kernels = append(l.Kernels, v)
	}
	return l
}

// Has tells whether a name stands for one of the kernels.
func (l Listing) Has(name string) bool {
	return slices.ContainsFunc(l.Kernels, func(k Kernel) bool { return k.IsNamed(name) })
}

// ForceEach yields the name of every kernel that a device could take, by default or as tuned. Until the
// next, recordings on the device take that kernel wherever it can do the job. It is for testing a driver.
func (l Listing) ForceEach(device *scoria.Device) iter.Seq[string] {
	return func(yield func(string) bool) {
		rt, key := device.Runtime(), Key(l.Name, "")
		forced := rt.Chosen(key)
		defer rt.Choose(key, forced)
		tuned := []string{forced}
		for _, class := range tunedClasses(rt, l.Name) {
			tuned = append(tuned, rt.Chosen(Key(l.Name, class)))
		}
		for _, k := range l.Kernels {
			if !k.RunsOn(device.Info()) || !k.Suits(device.Info()) && !slices.ContainsFunc(tuned, k.IsNamed) {
				continue
			}
			if rt.Choose(key, k.String()); !yield(k.String()) {
				return
			}
		}
	}
}

// classesKey is where the runtime keeps a list of the classes that have had a winner.
func classesKey(family string) string { return "ops/tuned/" + family }

func tunedClasses(rt *pipeline.Runtime, family string) []string {
	return strings.Fields(rt.Chosen(classesKey(family)))
}

// Forget drops the winners that tuning has found for a family.
func Forget(rt *pipeline.Runtime, family string) {
	for _, class := range tunedClasses(rt, family) {
		rt.Choose(Key(family, class), "")
	}
	rt.Choose(classesKey(family), "")
}
