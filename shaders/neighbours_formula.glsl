// How the columns of two points add up to a score, which rises with their distance.
// cluster/metric.go chooses the FORMULA and the power, and turns scores into distances.

const uint SQUARES = 0, ABSOLUTES = 1, CUBES = 2, FOURTHS = 3, POWERS = 4, NORM = 5, LARGEST = 6, MISMATCHES = 7, CHORD = 8;

const uint INFINITY_BITS = 0x7f800000u;
// The score of every pair in a tile that holds NaN or infinity. It ranks first, so the host sees it.
const float NOT_FINITE = -1;

struct Sum {
    float total;
    float unit; // of NORM, whose powers would leave float32's range: the largest difference so far
};

float raise(float x, float exponent) { return x > 0 ? pow(x, exponent) : 0; }

void addToNorm(inout Sum s, float size) {
    precise float unit = max(s.unit, size);
    precise float part = unit > 0 ? raise(min(s.unit, size) / unit, power) : 0;
    precise float total = size > s.unit ? s.total * part + 1 : s.total + part;
    s = Sum(total, unit);
}

// Without precise, two tile shapes could round differently.
void add(inout Sum s, float x, float y) {
    precise float d = x - y, total = s.total;
    if (FORMULA == NORM) {
        addToNorm(s, abs(d));
        return;
    }
    if (FORMULA == SQUARES || FORMULA == CHORD) total = fma(d, d, total);
    if (FORMULA == ABSOLUTES) total += abs(d);
    if (FORMULA == CUBES) total = fma(d * d, abs(d), total);
    if (FORMULA == FOURTHS) total = fma(d * d, d * d, total);
    if (FORMULA == POWERS) total += raise(abs(d), power);
    if (FORMULA == LARGEST) total = max(total, abs(d));
    if (FORMULA == MISMATCHES) total += x != y ? 1 : 0;
    s.total = total;
}

// score joins a sum to the score of the columns before it.
float score(Sum s, float earlier, bool isLast) {
    precise float joined = s.total + earlier;
    if (FORMULA == LARGEST) joined = max(s.total, earlier);
    if (FORMULA == NORM) {
        addToNorm(s, earlier);
        joined = s.unit * raise(s.total, 1 / power);
    }
    // A squared chord is at most 4. Only the mark of a zero vector (cluster/directions.go) gives more than 8.
    if (FORMULA == CHORD && isLast) joined = joined > 8 ? 2 : min(joined, 4);
    // An overflow may have left NaN.
    return uintBitsToFloat(min(floatBitsToUint(joined), INFINITY_BITS));
}
