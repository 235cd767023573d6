package pipeline

// Choose keeps the outcome of a measurement, such as the fastest tile for a kind of
// problem, for later recordings on this device. An empty value forgets the key.
func (rt *Runtime) Choose(key, value string) {
	if rt.checkMade() == nil {
		rt.engine().Compiler().Choose(key, value)
	}
}

// Chosen returns what [Runtime.Choose] kept under a key, or nothing.
func (rt *Runtime) Chosen(key string) string {
	if rt.checkMade() != nil {
		return ""
	}
	return rt.engine().Compiler().Chosen(key)
}

// Chosen is [Runtime.Chosen], for an operation that is choosing its kernel.
func (r *Recorder) Chosen(key string) string {
	return r.runtime().Chosen(key)
}

// SaveChoices adds the choices to a file beside the pipeline cache, and returns its
// path. They apply wherever the same device is opened with the same driver.
func (rt *Runtime) SaveChoices() (path string, err error) {
	if err := rt.checkMade(); err != nil {
		return "", err
	}
	return rt.engine().Compiler().SaveChoices()
}
