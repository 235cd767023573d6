package cluster

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/exec/watchdog"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// load specializes a built-in shader with constants from id 0 on.
func load(r *pipeline.Recorder, name string, values ...int) *pipeline.Kernel {
	constants := map[uint32]uint32{}
	for id, value := range values {
		constants[uint32(id)] = uint32(value)
	}
	return r.Load(pipeline.Shader{Name: name, SPIRV: shaders.SPIRV(name), Constants: constants})
}

func errNoKernel(d catalog.Device) error {
	return fmt.Errorf("cluster: no kernel fits the limits of %s", d.Info().Name)
}

func words(n int, usage memory.Usage, label string) *memory.Buffer {
	return memory.Placeholder(4*int64(n), usage, label)
}

// chunkProducts bounds the multiply-adds on one chunk. They take half of a submission even if every row is searched twice.
func chunkProducts(device vk.Info) int64 { return watchdog.SubmissionWork(device.Type) / 8 }

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }
