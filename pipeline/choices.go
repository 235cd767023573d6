package pipeline

// Choose keeps the outcome of a measurement, such as the fastest tile for a kind of
// problem, for later recordings on this device. An empty value forgets the key.
func (rt *Runtime) Choose(key, value string) {
	if value == "" {
		rt.choices.Delete(key)
	} else {
		rt.choices.Store(key, value)
	}
}

// Chosen returns what [Runtime.Choose] kept under a key, or nothing.
func (r *Recorder) Chosen(key string) string {
	value, _ := r.runtime.choices.Load(key)
	chosen, _ := value.(string)
	return chosen
}
