package crew

// Seat holds a crew inside a public type, which embeds it under an unexported name and so exports nothing of it.
type Seat struct{ crew *Crew }

func (s *Seat) seat() *Seat { return s }

// Holder is a pointer, which is not nil, to a type that embeds a Seat.
type Holder interface{ seat() *Seat }

// Of returns the crew that a holder was given, or nil.
func Of(h Holder) *Crew { return h.seat().crew }

// Give must come before any other use of the holder.
func Give(h Holder, c *Crew) { h.seat().crew = c }
