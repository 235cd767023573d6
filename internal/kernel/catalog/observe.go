package catalog

import "sync"

// Choice is what [Family.Find] did once.
type Choice struct {
	Family, Class string
	Taken         string
	// Able names all the variants that could have done the job.
	Able []string
}

// Key is where the runtime keeps the winner of the choice's class.
func (c Choice) Key() string { return Key(c.Family, c.Class) }

// observers maps each [Device] that is being observed to the list of its choices.
var observers sync.Map

// Observe returns the choices that body makes for a device, which nothing else may use meanwhile.
func Observe(d Device, body func()) (choices []Choice) {
	observers.Store(d, &choices)
	defer observers.Delete(d)
	body()
	return choices
}

func noteChoice(d Device, choice func() Choice) {
	if observer, isObserved := observers.Load(d); isObserved {
		choices := observer.(*[]Choice)
		*choices = append(*choices, choice())
	}
}
