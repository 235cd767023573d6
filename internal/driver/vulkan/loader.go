package vulkan

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"
)

// Loader is the system's Vulkan library. It stays loaded until the process ends.
type Loader struct {
	GlobalCalls
	getInstanceProcAddr uintptr
}

// System loads the system's library on first use.
var System = sync.OnceValues(func() (*Loader, error) { return Load(libraryNames()...) })

// Load opens the first of the named libraries that exists.
func Load(names ...string) (*Loader, error) {
	first := errors.New("this platform is not supported")
	for i, name := range names {
		entry, err := findSymbol(name, "vkGetInstanceProcAddr")
		if err == nil {
			return LoaderAt(entry), nil
		}
		if i == 0 {
			first = err
		}
	}
	return nil, first
}

// LoaderAt returns the library whose vkGetInstanceProcAddr is at an address.
func LoaderAt(getInstanceProcAddr uintptr) *Loader {
	l := &Loader{getInstanceProcAddr: getInstanceProcAddr}
	l.load(func(name string) uintptr { return l.lookup(0, name) })
	return l
}

func (l *Loader) lookup(instance Instance, name string) uintptr {
	text := CString(name)
	defer runtime.KeepAlive(text)
	return call(l.getInstanceProcAddr, uintptr(instance), address(unsafe.Pointer(text)))
}

// InstanceCalls looks up the calls of one instance.
func (l *Loader) InstanceCalls(instance Instance) *InstanceCalls {
	calls := new(InstanceCalls)
	calls.load(func(name string) uintptr { return l.lookup(instance, name) })
	return calls
}

// DeviceCalls looks up the calls of one device.
func (c *InstanceCalls) DeviceCalls(device Device) *DeviceCalls {
	calls := new(DeviceCalls)
	calls.load(func(name string) uintptr { return c.GetDeviceProcAddr(device, CString(name)) })
	return calls
}
