// How the columns of two points add up to a score, which rises with their distance.
// cluster/scoring.go chooses the FORMULA and the power, and turns scores into distances.

const uint SQUARES = 0, ABSOLUTES = 1, CUBES = 2, FOURTHS = 3, POWERS = 4, NORM = 5, LARGEST = 6, MISMATCHES = 7, CHORD = 8, PRODUCTS = 9;

const uint INFINITY_BITS = 0x7f800000u;
// The score of a row that holds NaN or infinity, and of others in its tile. It ranks first, so the host sees it.
// The score of PRODUCTS is minus their sum, and so may be negative too.
const uint LARGEST_BITS = INFINITY_BITS - 1, SIGN_BIT = 0x80000000u;
float notFinite() { return FORMULA == PRODUCTS ? uintBitsToFloat(SIGN_BIT | LARGEST_BITS) : -1; }

struct Sum {
    float total;
    float unit; // of NORM, whose powers would leave float32's range: the largest difference so far
};

float raise(float x, float exponent) { return x > 0 ? pow(x, exponent) : 0; }

void addToNorm(inout Sum s, float size) {
    float unit = max(s.unit, size);
    float part = raise(min(s.unit, size) / (unit > 0 ? unit : 1), power);
    s = Sum(fma(s.total, size > s.unit ? part : 1, size > s.unit ? 1 : part), unit);
}

// Every sum is a chain of fma, which leaves a compiler nothing to fuse in one tile shape and not in another.
void addProducts(inout Sum s, vec4 a, vec4 b) {
    s.total = fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, s.total))));
}

void add(inout Sum s, vec4 x, vec4 y) {
    vec4 d = x - y;
    if (FORMULA == SQUARES || FORMULA == CHORD) addProducts(s, d, d);
    else if (FORMULA == PRODUCTS) addProducts(s, -x, y);
    else if (FORMULA == ABSOLUTES) addProducts(s, abs(d), vec4(one));
    else if (FORMULA == MISMATCHES) addProducts(s, vec4(notEqual(x, y)), vec4(1));
    else if (FORMULA == LARGEST) s.total = max(s.total, max(max(abs(d.x), abs(d.y)), max(abs(d.z), abs(d.w))));
    else if (FORMULA == CUBES) addProducts(s, d * d, abs(d));
    else if (FORMULA == FOURTHS) addProducts(s, d * d, d * d);
    else if (FORMULA == POWERS) addProducts(s, mix(vec4(0), pow(abs(d), vec4(power)), notEqual(d, vec4(0))), vec4(one));
    else [[unroll]] for (uint i = 0; i < 4; i++) addToNorm(s, abs(d[i]));
}

// score joins a sum to the score of the columns before it.
float score(Sum s, float earlier, bool isLast) {
    float joined = s.total + earlier;
    if (FORMULA == LARGEST) joined = max(s.total, earlier);
    if (FORMULA == NORM) {
        addToNorm(s, earlier);
        joined = s.unit * raise(s.total, 1 / power);
    }
    // A squared chord is at most 4. Only the mark of a zero vector (cluster/directions.go) gives more than 8.
    if (FORMULA == CHORD && isLast) joined = joined > 8 ? 2 : min(joined, 4);
    if (FORMULA == PRODUCTS) { // with one zero, so that all zeroes tie
        uint size = floatBitsToUint(joined) & ~SIGN_BIT;
        return size >= LARGEST_BITS ? notFinite() : uintBitsToFloat(size == 0 ? 0 : floatBitsToUint(joined));
    }
    // An overflow may have left NaN.
    return uintBitsToFloat(min(floatBitsToUint(joined), INFINITY_BITS));
}
