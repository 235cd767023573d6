package gpu

// Thread is one invocation of a kernel. It answers for the x axis of the grid, and [Thread.Y] and [Thread.Z] for the others.
// The zero value is the only invocation of its grid.
type Thread struct {
	of   *invocation
	axis int
}

// invocation is where a thread is on the CPU.
type invocation struct {
	group *workgroup
	local [3]int
	rank  int // in the workgroup
	// sharedCalls counts its calls of Shared and Scratch so far.
	sharedCalls int
}

func (t Thread) place() *invocation {
	if t.of == nil {
		return &invocation{group: newWorkgroup([3]int{1, 1, 1}, [3]int{1, 1, 1}, [3]int{})}
	}
	return t.of
}

// Item numbers the invocation in the grid. Workgroups are whole, so the last may have items past the count that was asked for.
func (t Thread) Item() int { return t.Group()*t.Size() + t.Local() }

// Local numbers the invocation in its workgroup.
func (t Thread) Local() int { return t.place().local[t.axis] }

// Size counts the invocations of a workgroup.
func (t Thread) Size() int { return t.place().group.size[t.axis] }

// Group numbers the workgroup.
func (t Thread) Group() int { return t.place().group.number[t.axis] }

// Groups counts the workgroups.
func (t Thread) Groups() int { return t.place().group.count[t.axis] }

// Y returns the thread as it answers for the second axis.
func (t Thread) Y() Thread { return Thread{t.of, 1} }

// Z returns the thread as it answers for the third axis.
func (t Thread) Z() Thread { return Thread{t.of, 2} }

// Barrier waits for the whole workgroup, all of which must reach it. What they wrote before it, they can all read afterwards.
func (t Thread) Barrier() { t.place().group.barrier() }

// Shared returns memory that the workgroup shares, which starts as zeroes. All of the workgroup must make the call, outside any loop.
func Shared[T any](t Thread) *T { return shared[T](t.place(), 0) }

// Scratch is [Shared] without the cost of zeroing. It starts with any contents, and on the CPU with ones that are easy to spot.
func Scratch[T any](t Thread) *T {
	const conspicuous = 0xff // NaN in a float
	return shared[T](t.place(), conspicuous)
}
