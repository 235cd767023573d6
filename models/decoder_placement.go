package models

import (
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/crew"
)

// layerSpan is the layers from first up to end, and the device that has their weights and caches.
type layerSpan struct {
	device     *scoria.Device
	member     int // the device's place in its group
	first, end int
}

// decoderSizes are the bytes that a decoder keeps on its devices.
type decoderSizes struct {
	// ends is for the first device alone: the embeddings, the head and the logits.
	ends int64
	// layer is the weights and the cache of one, and work what each device needs for a run.
	layer, work int64
}

func (f *llamaFiles) sizesUnder(o DecoderOptions, cache int64) decoderSizes {
	const floatBytes = 4
	ends, layer := f.sizes()
	return decoderSizes{
		ends: ends + floatBytes*int64(o.Sequences)*int64(f.vocabulary), layer: layer + cache,
		work: floatBytes * int64(max(o.Chunk, o.Sequences)) * int64(f.hidden+3*f.width),
	}
}

// placeLayers returns spans in the order that they run. The first device has the last, because the head that follows
// may share its weights with the embeddings.
func placeLayers(group *scoria.Group, layers int, sizes decoderSizes) []layerSpan {
	devices, members := group.Devices(), crew.Of(group).Working()
	var rooms []int64
	for _, member := range members {
		stats := devices[member].Memory().Stats()
		rooms = append(rooms, max(stats.Budget-stats.LiveBytes, 1))
	}
	var spans []layerSpan
	for i, count := range countLayers(rooms, layers, sizes) {
		if count > 0 {
			spans, layers = append(spans, layerSpan{devices[members[i]], members[i], layers - count, layers}), layers-count
		}
	}
	slices.Reverse(spans)
	return spans
}

// countLayers says how many layers each device gets. Every further device costs a token a trip through the host,
// so it takes as few as hold the model with room to spare, or else all.
func countLayers(rooms []int64, layers int, sizes decoderSizes) (counts []int) {
	const roomy = 0.85 // past this, Adaptive starts to spill
	for used := 1; used <= len(rooms); used++ {
		var fullest float64
		if counts, fullest = fillEvenly(rooms[:used], layers, sizes); fullest <= roomy {
			break
		}
	}
	return counts
}

// fillEvenly gives each layer to the device that is least full with it, so none pages while another has room for a layer.
func fillEvenly(rooms []int64, layers int, sizes decoderSizes) (counts []int, fullest float64) {
	counts = make([]int, len(rooms))
	fullness := func(device, count int) float64 {
		bytes := float64(sizes.work) + float64(count)*float64(sizes.layer)
		if device == 0 {
			bytes += float64(sizes.ends)
		}
		return bytes / float64(rooms[device])
	}
	counts[0], fullest = 1, fullness(0, 1)
	for range layers - 1 {
		best := 0
		for i := range counts {
			if fullness(i, counts[i]+1) < fullness(best, counts[best]+1) {
				best = i
			}
		}
		counts[best]++
		fullest = max(fullest, fullness(best, counts[best]))
	}
	return counts, fullest
}
