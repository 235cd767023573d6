package driver

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const (
	validationLayer = "VK_LAYER_KHRONOS_validation"
	debugExtension  = "VK_EXT_debug_utils"
)

// lifecycle serialises making and destroying instances and devices, which
// crashes some drivers when done in parallel.
var lifecycle sync.Mutex

// driversKept says that one instance has been left alive until the process ends. The loader unloads the drivers with
// the last instance, which they bear badly: SwiftShader aborts the process at about its thousandth loading, and NVIDIA's
// leaves callbacks behind in the X library. It is guarded by lifecycle.
var driversKept bool

var loadLoader = vulkan.System

type instance struct {
	*vulkan.InstanceCalls
	handle        vulkan.Instance
	messenger     vulkan.DebugUtilsMessengerEXT
	stopListening func()
	takesLabels   bool
	surface       vulkan.SurfaceKHR // of the window, if there is one
	plain         bool              // nothing stands between it and the driver
	app           *App              // nil if the instance is ours
}

// enumerate runs Vulkan's two-call idiom: the count first, then the items.
func enumerate[T any](name string, blank T, call func(count *uint32, items *T) vulkan.Result) ([]T, error) {
	var count uint32
	if err := check(name, call(&count, nil)); err != nil || count == 0 {
		return nil, err
	}
	items := slices.Repeat([]T{blank}, int(count))
	if err := check(name, call(&count, &items[0])); err != nil {
		return nil, err
	}
	return items[:count], nil
}

func extensionSet(name string, call func(*uint32, *vulkan.ExtensionProperties) vulkan.Result) (map[string]bool, error) {
	all, err := enumerate(name, vulkan.ExtensionProperties{}, call)
	set := map[string]bool{}
	for _, e := range all {
		set[vulkan.GoString(e.ExtensionName[:])] = true
	}
	return set, err
}

func newInstance(config hal.Config) (*instance, error) {
	system, err := loadLoader()
	if err != nil {
		return nil, noLoader(err)
	}
	loader := *system
	if layer, wraps := config.Layer.(hal.LoaderLayer); wraps {
		layer.WrapLoader(&loader.GlobalCalls)
	}
	if version, err := versionOf(&loader); err != nil {
		return nil, err
	} else if version < baseline {
		return nil, noLoader(errors.New("the installed one is older than Vulkan 1.2"))
	}
	offered, err := extensionSet("vkEnumerateInstanceExtensionProperties", func(n *uint32, p *vulkan.ExtensionProperties) vulkan.Result {
		return loader.EnumerateInstanceExtensionProperties(nil, n, p)
	})
	if err != nil {
		return nil, err
	}
	create := vulkan.New(vulkan.InstanceCreateInfo{PApplicationInfo: vulkan.New(vulkan.ApplicationInfo{
		PEngineName: vulkan.CString("Scoria"), ApiVersion: newestVersion,
	})})
	var extensions []string
	if name := "VK_KHR_portability_enumeration"; offered[name] { // or the loader hides MoltenVK
		extensions = append(extensions, name)
		create.Flags = vulkan.InstanceCreateEnumeratePortabilityBitKHR
	}
	in := &instance{takesLabels: offered[debugExtension] || config.OnMessage != nil, plain: config.OnMessage == nil && config.Layer == nil}
	if in.takesLabels {
		extensions = append(extensions, debugExtension)
	}
	if config.OnMessage != nil {
		extensions = append(extensions, "VK_EXT_validation_features")
		create.EnabledLayerCount, create.PpEnabledLayerNames = 1, vulkan.CStrings([]string{validationLayer})
		synchronization := vulkan.ValidationFeatureEnableSynchronizationValidationEXT
		vulkan.Chain(&create.PNext, vulkan.ValidationFeaturesEXT{EnabledValidationFeatureCount: 1, PEnabledValidationFeatures: &synchronization})
	}
	if config.Window != nil {
		extensions = append(extensions, config.Window.Extensions...)
	}
	create.EnabledExtensionCount, create.PpEnabledExtensionNames = uint32(len(extensions)), vulkan.CStrings(extensions)

	switch r := loader.CreateInstance(create, nil, &in.handle); r {
	case vulkan.Success:
	case vulkan.ErrorIncompatibleDriver:
		return nil, noDriver()
	case vulkan.ErrorLayerNotPresent:
		return nil, fmt.Errorf("vk: %s is missing: install vulkan-validationlayers or the Vulkan SDK", validationLayer)
	default:
		return nil, check("vkCreateInstance", r)
	}
	in.InstanceCalls = loader.InstanceCalls(in.handle)
	if config.Layer != nil {
		config.Layer.WrapInstance(in.InstanceCalls)
	}
	if config.OnMessage != nil {
		if err := in.listen(config.OnMessage); err != nil {
			in.destroy()
			return nil, err
		}
	}
	if config.Window != nil {
		surface, err := config.Window.NewSurface(uintptr(in.handle))
		if err != nil {
			in.destroy()
			return nil, err
		}
		in.surface = vulkan.SurfaceKHR(surface)
	}
	return in, nil
}

func (in *instance) listen(receive func(string)) error {
	info, stop := vulkan.Listen(receive)
	in.stopListening = stop
	r := in.CreateDebugUtilsMessengerEXT(in.handle, vulkan.New(info), nil, &in.messenger)
	return created(&in.messenger, check("vkCreateDebugUtilsMessengerEXT", r))
}

func (in *instance) destroy() {
	if in.surface != 0 {
		in.DestroySurfaceKHR(in.handle, in.surface, nil)
	}
	if in.stopListening != nil {
		in.DestroyDebugUtilsMessengerEXT(in.handle, in.messenger, nil)
		in.stopListening()
	}
	if !driversKept {
		if in.plain {
			driversKept = true
			return
		}
		_, err := newInstance(hal.Config{})
		driversKept = err == nil
	}
	in.DestroyInstance(in.handle, nil)
}
