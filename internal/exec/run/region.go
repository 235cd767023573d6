package run

// Fence marks the start or the end of steps that run on a condition.
type Fence struct{}

// IsFence reports whether the step only marks the start or the end of a region. It reads its operands, is never dropped,
// and nothing is moved or fused across it.
func (s *Step) IsFence() bool { return s.Fence != nil }
