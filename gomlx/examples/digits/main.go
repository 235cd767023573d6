// Digits trains a small convolutional network on handwritten digits, with GoMLX on Scoria:
//
//	GOMLX_BACKEND=scoria go run ./digits ../../testdata/digits
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/gomlx/compute"

	_ "github.com/scoria-gpu/scoria/gomlx"
)

const epochs = 8

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give it the folder that has digits.csv and labels.csv")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(folder string) error {
	learned, heldOut, dataErr := readDigits(folder)
	backend, err := compute.New()
	if err != nil {
		return errors.Join(dataErr, err)
	}
	defer backend.Finalize()
	n, err := newNetwork(backend)
	if err := errors.Join(dataErr, err); err != nil {
		return err
	}
	fmt.Println(backend.Description())
	for epoch := range epochs {
		losses, err := n.learn(learned)
		if err != nil {
			return err
		}
		fmt.Printf("epoch %d: loss %.3f\n", epoch+1, losses[len(losses)-1])
	}
	accuracy, err := n.accuracy(heldOut)
	if err == nil {
		fmt.Printf("%.1f%% of %d held-out digits are right\n", 100*accuracy, len(heldOut))
	}
	return err
}
