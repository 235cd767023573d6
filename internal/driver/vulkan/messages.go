package vulkan

import (
	"sync"
	"unsafe"
)

// listeners maps a messenger's user data to its receiver. Callbacks are few and
// never freed, so all messengers share one.
var listeners sync.Map

var messageCallback = sync.OnceValue(func() uintptr {
	return newCallback(func(_, _ uintptr, data *DebugUtilsMessengerCallbackDataEXT, user unsafe.Pointer) uintptr {
		if receive, ok := listeners.Load(user); ok && data.PMessage != nil {
			receive.(func(string))(StringAt(data.PMessage))
		}
		return 0
	})
})

// Listen describes a messenger that passes validation warnings and errors to
// receive, until stop is called.
func Listen(receive func(message string)) (info DebugUtilsMessengerCreateInfoEXT, stop func()) {
	validating.Store(true)
	user := unsafe.Pointer(&receive)
	listeners.Store(user, receive)
	return DebugUtilsMessengerCreateInfoEXT{
		MessageSeverity: DebugUtilsMessageSeverityWarningBitEXT | DebugUtilsMessageSeverityErrorBitEXT,
		MessageType:     DebugUtilsMessageTypeValidationBitEXT | DebugUtilsMessageTypePerformanceBitEXT,
		PfnUserCallback: messageCallback(),
		PUserData:       user,
	}, func() { listeners.Delete(user) }
}
