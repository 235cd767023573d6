package hal

import (
	"fmt"
	"reflect"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Config says which device to open, and how.
type Config struct {
	// Device is an index, a UUID or part of a name. Empty means SCORIA_DEVICE, then the best.
	Device         string
	RefuseSoftware bool
	// Features are those that the device must have, as Enabled names them.
	Features []string
	// OnMessage turns on validation, synchronization included, and receives its messages.
	OnMessage func(string)
	// Window, if set, is one that the device must be able to draw in.
	Window *Window
	// Layer, if set, stands between vk and the driver.
	Layer Layer
}

// Enabled names what is set in a struct of features.
func Enabled[Features any](of Features) (names []string) {
	for field, value := range reflect.ValueOf(of).Fields() {
		if value.Kind() == reflect.Slice {
			for _, element := range value.Seq2() {
				names = append(names, fmt.Sprint(field.Name, " ", element))
			}
		} else if value.Bool() {
			names = append(names, field.Name)
		}
	}
	return names
}

// Layer replaces entries of the function tables, each right after it is loaded.
type Layer interface {
	WrapInstance(*vulkan.InstanceCalls)
	WrapDevice(*vulkan.DeviceCalls)
}

// LoaderLayer is a Layer that also replaces the calls that make the instance.
type LoaderLayer interface{ WrapLoader(*vulkan.GlobalCalls) }
