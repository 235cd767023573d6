package plan

// Batches cuts a list into runs whose shares add up to at most one, and returns their lengths.
// An item that is larger gets a run of its own.
func Batches(shares []float64) (lengths []int) {
	var sum float64
	for i, share := range shares {
		if sum += share; i == 0 || sum > 1 {
			lengths, sum = append(lengths, 0), share
		}
		lengths[len(lengths)-1]++
	}
	return lengths
}
