package vulkan

// CheckDriver loads a driver's library as the loader would. It stays loaded, as the loader's own does.
func CheckDriver(library string) error {
	_, err := findSymbol(library, "vk_icdGetInstanceProcAddr")
	return err
}
