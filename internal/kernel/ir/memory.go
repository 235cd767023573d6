package ir

// parts returns the instructions' values that make v.
func (v Value) parts() []Value {
	if v.Kind().IsWide() {
		return []Value{v.Low(), v.High()}
	}
	return []Value{v}
}

// fromParts is the inverse of parts.
func fromParts(t Type, part func(i int, t Type) Value) Value {
	if words := (Type{U32, t.Lanes}); t.Kind.IsWide() {
		return Join(t.Kind, part(0, words), part(1, words))
	}
	return part(0, t)
}

// Var is a variable of one invocation.
type Var struct {
	k      *Kernel
	number int
	typ    Type
}

// Var declares one with the type of its first value.
func (k *Kernel) Var(first Value) Var {
	v := Var{k, len(k.Variables), first.typ}
	for _, part := range first.parts() {
		k.Variables = append(k.Variables, part.typ)
	}
	v.Set(first)
	return v
}

// Get returns the value that it has now.
func (v Var) Get() Value {
	return fromParts(v.typ, func(i int, t Type) Value { return v.k.add(LoadVariable, t, uint64(v.number+i)) })
}

// Set gives it another.
func (v Var) Set(x Operand) {
	for i, part := range x.as(v.k, v.typ.Kind).Spread(int(v.typ.Lanes)).parts() {
		v.k.add(StoreVariable, Type{}, uint64(v.number+i), part)
	}
}

// Shared is an array that a workgroup shares.
type Shared Var

// NewShared declares one. It starts with any contents.
func (k *Kernel) NewShared(t Type, length int) Shared {
	s := Shared{k, len(k.Shared), t}
	for _, part := range k.Const(t.Kind, N(0)).Spread(int(t.Lanes)).parts() {
		k.Shared = append(k.Shared, SharedArray{Type: part.typ, Length: length})
	}
	return s
}

// NewPrivate declares an array of scalars that each invocation has to itself. It starts with some constants or, with none, any contents.
func (k *Kernel) NewPrivate(kind Kind, length int, constants []Value) Shared {
	s := k.NewShared(Scalar(kind), length)
	for part := range k.Shared[s.number:] {
		array := &k.Shared[s.number+part]
		array.IsPrivate = true
		for _, c := range constants {
			array.Initial = append(array.Initial, c.parts()[part].instruction().Literal)
		}
	}
	return s
}

// Atomics gives the atomic operations of a buffer for an array of words.
func (s Shared) Atomics() Buffer { return Buffer{s.k, InShared | uint64(s.number)} }

func (k *Kernel) index(i Operand) Value { return i.as(k, U32).Spread(1) }

// Get returns an element.
func (s Shared) Get(at Operand) Value {
	return fromParts(s.typ, func(i int, t Type) Value { return s.k.add(LoadShared, t, uint64(s.number+i), s.k.index(at)) })
}

// Set changes one.
func (s Shared) Set(at, x Operand) {
	for i, part := range x.as(s.k, s.typ.Kind).Spread(int(s.typ.Lanes)).parts() {
		s.k.add(StoreShared, Type{}, uint64(s.number+i), s.k.index(at), part)
	}
}

// Buffer is a binding, seen as words. One that is never used is left out of the module.
type Buffer struct {
	k       *Kernel
	binding uint64
}

// Buffer returns the one at a binding.
func (k *Kernel) Buffer(binding int) Buffer { return Buffer{k, uint64(binding)} }

// Load reads one, two or four words at once. The index counts such groups.
func (b Buffer) Load(at Operand, words int) Value {
	return b.k.add(LoadBuffer, Type{U32, uint8(words)}, b.binding, b.k.index(at))
}

// Store writes a U32 of one, two or four lanes. The index counts such groups.
func (b Buffer) Store(at Operand, words Value) {
	b.k.add(StoreBuffer, Type{}, b.binding, b.k.index(at), words.as(b.k, U32))
}

// Atomic combines a word with a U32 or I32 by Add, Min, Max, And, Or or Xor, and returns what the word held.
func (b Buffer) Atomic(how Op, at Operand, x Value) Value {
	return b.k.add(Atomic, Scalar(x.Kind()), uint64(how)<<32|b.binding, b.k.index(at), x.Spread(1))
}

// Exchange stores a word, and returns the one that it replaced.
func (b Buffer) Exchange(at, word Operand) Value { return b.Atomic(StoreBuffer, at, b.k.index(word)) }

// CompareExchange stores a word if it finds the expected one, and returns what it found.
func (b Buffer) CompareExchange(at, expected, word Operand) Value {
	return b.k.add(CompareExchange, Scalar(U32), b.binding, b.k.index(at), b.k.index(expected), b.k.index(word))
}
