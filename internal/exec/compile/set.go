package compile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
)

// mostKnownBytes bounds the modules that are remembered by address, for a caller who reads a file anew for each load.
const mostKnownBytes = 32 << 20

// kernelSet is a runtime's kernels. Operations load theirs at each dispatch, so finding one neither hashes nor allocates.
type kernelSet struct {
	mu         sync.RWMutex
	byKey      map[string]*Kernel
	known      map[uintptr]knownModule
	knownBytes int
}

// knownModule is what lay at an address when it was hashed. The address is only a hint, since a caller may reuse a slice.
type knownModule struct {
	code   []byte
	digest [sha256.Size]byte
}

func (set *kernelSet) digest(code []byte) [sha256.Size]byte {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(code)))
	set.mu.RLock()
	m, found := set.known[address]
	set.mu.RUnlock()
	if found && bytes.Equal(m.code, code) { // which reads nothing if they are the same memory
		return m.digest
	}
	if m = (knownModule{code, sha256.Sum256(code)}); len(code) > mostKnownBytes {
		return m.digest
	}
	if !shaders.IsBuiltIn(code) {
		m.code = bytes.Clone(code)
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.knownBytes += len(code); set.known == nil || set.knownBytes > mostKnownBytes {
		set.known, set.knownBytes = map[uintptr]knownModule{}, len(code)
	}
	set.known[address] = m
	return m.digest
}

// appendKey appends all that tells a shader from others, the module's digest first. It is the same in every process.
func appendKey(key []byte, digest [sha256.Size]byte, s Shader) []byte {
	constants := make([]uint64, 0, 64)
	for id, value := range s.Constants {
		constants = append(constants, uint64(id)<<32|uint64(value))
	}
	slices.Sort(constants)
	key = binary.AppendVarint(append(key, digest[:]...), int64(s.SubgroupSize))
	key = binary.AppendVarint(key, int64(len(constants)))
	for _, c := range constants {
		key = binary.LittleEndian.AppendUint64(key, c)
	}
	return append(key, s.Entry...)
}

func (set *kernelSet) find(key []byte) *Kernel {
	set.mu.RLock()
	defer set.mu.RUnlock()
	return set.byKey[string(key)]
}

// add returns the kernel that was first.
func (set *kernelSet) add(k *Kernel) *Kernel {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.byKey == nil {
		set.byKey = map[string]*Kernel{}
	}
	if set.byKey[k.key] == nil {
		set.byKey[k.key] = k
	}
	return set.byKey[k.key]
}

func (set *kernelSet) all() (all []*Kernel) {
	set.mu.RLock()
	defer set.mu.RUnlock()
	for _, k := range set.byKey {
		all = append(all, k)
	}
	return all
}
