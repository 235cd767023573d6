//go:build glfw

// Particles shows two galaxies colliding: an N-body simulation that is recorded once, and replayed for each frame.
// Its last kernel writes an image, which the window shows without the host seeing it.
//
//	go run -tags glfw ./examples/particles
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"image/png"
	"log"
	"math"
	"math/rand/v2"
	"os"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/window"
)

const width, height = 960, 480

//go:embed *.spv
var kernels embed.FS

type params struct {
	Bodies, Width, Height uint32
	Step                  float32
}

func main() {
	bodies := flag.Int("bodies", 4096, "number of bodies, from 2 to 50000")
	frames := flag.Int("frames", 0, "stop after this many frames (default: when the window is closed)")
	screenshot := flag.String("screenshot", "", "write the last frame to this PNG file")
	flag.Parse()
	log.SetFlags(0)
	if *bodies < 2 || *bodies > 50000 || *frames < 0 {
		log.Fatal("--bodies must be from 2 to 50000, and --frames must not be negative")
	}

	ctx := context.Background()
	w := must(window.Open("Scoria", width, height))
	dev := w.Device()
	startPlaces, startSpeeds := galaxies(*bodies)
	places, speeds := must(scoria.From(dev, startPlaces)), must(scoria.From(dev, startSpeeds))
	light, picture := must(scoria.New[uint32](dev, 2*width*height)), must(scoria.NewImage(dev, memory.RGBA8, width, height))

	frame := must(dev.Record(func(r *pipeline.Recorder) {
		dispatch := func(name string, grid pipeline.Grid) {
			kernel := must(scoria.LoadWith[params](dev, must(kernels.ReadFile("particles_"+name+".spv")), scoria.WithName(name)))
			kernel.Dispatch(r, grid, params{uint32(*bodies), width, height, 0.01}, places, speeds, light, picture)
		}
		dispatch("pull", scoria.Items(*bodies))
		dispatch("move", scoria.Items(*bodies))
		dispatch("shade", scoria.Items(width*height))
	}))
	for n := 0; !w.ShouldClose() && (*frames == 0 || n < *frames); n++ {
		must(frame.Start(ctx)) // the host waits only for the display
		check(w.Present(ctx, picture, width, height))
	}

	if *screenshot != "" {
		file := must(os.Create(*screenshot))
		check(errors.Join(png.Encode(file, must(picture.ReadPicture(ctx))), file.Close()))
	}
	check(errors.Join(places.Close(), speeds.Close(), light.Close(), picture.Close(), w.Close()))
}

// galaxies returns two discs that circle heavy cores, on their way past each other.
func galaxies(bodies int) (places, speeds [][4]float32) {
	const coreMass, discMass = 1.0, 0.1
	random := rand.New(rand.NewPCG(1, 2))
	for i := range bodies {
		side := float64(1 - 2*(i%2))
		radius, angle, mass, speed := 0.0, 2*math.Pi*random.Float64(), coreMass, 0.0
		if i >= 2 {
			radius, mass = 0.08+0.62*math.Pow(random.Float64(), 1.3), 2*discMass/float64(bodies)
			speed = math.Sqrt((coreMass+discMass*radius)*radius*radius) / math.Pow(radius*radius+0.004, 0.75)
		}
		sin, cos := math.Sincos(angle)
		places = append(places, [4]float32{float32(-0.5*side + radius*cos), float32(1.0*side + radius*sin), 0, float32(mass)})
		speeds = append(speeds, [4]float32{float32(-0.12*side - speed*sin), float32(-0.58*side + speed*cos), 0, float32(i % 2)})
	}
	return places, speeds
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
