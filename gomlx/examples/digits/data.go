package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gomlx/gomlx/core/tensors"
)

const side, classes, darkest = 8, 10, 16

type digit struct {
	pixels []float32
	label  int32
}

// readDigits holds out every fifth.
func readDigits(folder string) (learned, heldOut []digit, _ error) {
	images, imagesErr := readNumbers(filepath.Join(folder, "digits.csv"))
	labels, err := readNumbers(filepath.Join(folder, "labels.csv"))
	if err := errors.Join(imagesErr, err); err != nil {
		return nil, nil, err
	} else if len(images) < 2*batchSize || len(labels) != len(images) || len(images[0]) != side*side {
		return nil, nil, fmt.Errorf("%s needs at least %d rows of %d pixels, and a label for each", folder, 2*batchSize, side*side)
	}
	for i, pixels := range images {
		if d := (digit{pixels, int32(labels[i][0])}); i%5 == 0 {
			heldOut = append(heldOut, d)
		} else {
			learned = append(learned, d)
		}
	}
	return learned, heldOut, nil
}

func readNumbers(path string) (rows [][]float32, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for line, record := range records {
		row := make([]float32, len(record))
		for i, field := range record {
			x, err := strconv.ParseFloat(field, 32)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, line+1, err)
			}
			row[i] = float32(x)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func tensorsOf(all []digit) (images, labels *tensors.Tensor) {
	var pixels []float32
	var numbers []int32
	for _, d := range all {
		pixels, numbers = append(pixels, d.pixels...), append(numbers, d.label)
	}
	return tensors.FromFlatDataAndDimensions(pixels, len(all), side, side, 1), tensors.FromFlatDataAndDimensions(numbers, len(all), 1)
}
