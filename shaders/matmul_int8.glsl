// Rows that are rounded to 8 bits in blocks of 32. A row of k values has k signed bytes, and then two
// floats for each block: its scale, and the sum of its rounded values. It is padded to whole packs.
const uint BLOCK = 32;

// The index of the first pair of floats, in a row that starts at a word.
uint firstFacts(uint row, uint k) { return row / 2 + k / 8; }
