package clock

import (
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// counter is the system's performance counter. Reading it cannot fail.
type counter struct {
	query     uintptr
	perSecond int64
}

var systemCounter = sync.OnceValue(func() counter {
	kernel := windows.NewLazySystemDLL("kernel32.dll")
	return counter{kernel.NewProc("QueryPerformanceCounter").Addr(), read(kernel.NewProc("QueryPerformanceFrequency").Addr())}
})

func read(function uintptr) (value int64) {
	_, _, _ = syscall.SyscallN(function, uintptr(unsafe.Pointer(&value)))
	return value
}

// Now is a moment to compare only with others of this package.
func Now() time.Time {
	c := systemCounter()
	ticks := read(c.query)
	return time.Unix(ticks/c.perSecond, ticks%c.perSecond*int64(time.Second)/c.perSecond)
}
