package scoria_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// All the devices of the machine share a stream.
func ExampleGroup() {
	type Params struct{ A float32 }
	infos, err := vk.Devices()
	check(err)
	var devices []*scoria.Device
	var kernels []*scoria.Kernel[Params] // a kernel belongs to one device
	for _, info := range infos {
		if info.Unsuitable != "" {
			continue
		}
		dev, err := scoria.Open(scoria.WithDevice(fmt.Sprint(info.Index)))
		check(err)
		defer closeOrDie(dev)
		saxpy, err := scoria.Load[Params](dev, saxpySPIRV)
		check(err)
		devices, kernels = append(devices, dev), append(kernels, saxpy)
	}
	group, err := scoria.NewGroup(devices...)
	check(err)

	values, doubled := slices.Repeat([]float32{1, 2, 3}, 1000), make([]float32, 3000)
	stream, err := group.NewStream(pipeline.RowsOf(values, 1), pipeline.StreamOptions{})
	check(err)
	defer closeOrDie(stream)
	pass := stream.NewPass(4, func(r *pipeline.Recorder, c pipeline.Chunk) { // 4 bytes out for each row
		r.Zero(c.Output)
		kernels[c.Device].Dispatch(r, scoria.Items(c.Rows), Params{A: 2}, c.Input, c.Output)
	})
	check(pass.Run(context.Background(), pipeline.SliceWriter(doubled)))
	fmt.Println(doubled[2997:])
	// Output: [2 4 6]
}
