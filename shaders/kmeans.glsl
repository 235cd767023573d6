// The data and the centroids, as every k-means kernel sees them.
// cluster/model.go writes the model, and holds the reasons for its tables.
#extension GL_EXT_control_flow_attributes : require

layout(constant_id = 0) const uint COLUMNS = 4;
layout(constant_id = 1) const uint PADDED_COLUMNS = 4;
layout(constant_id = 2) const uint PADDED_K = 4;

// A quad is four columns. The tables start at these quads of the model.
const uint QUADS = PADDED_COLUMNS / 4;
const uint ORIGIN = 1;
const uint NORMS = ORIGIN + QUADS;
const uint HIGH = NORMS + PADDED_K / 4;
const uint LOW = HIGH + PADDED_K * QUADS;
const uint CENTRED = LOW + PADDED_K * QUADS;

layout(binding = 0) readonly buffer Data { float data[]; };
layout(binding = 0) readonly buffer DataQuads { vec4 dataQuads[]; };
layout(binding = 1) readonly buffer Model { vec4 model[]; };
layout(binding = 1) readonly buffer ModelFloats { float modelFloats[]; };

uint centroidsInUse() { return uint(modelFloats[0]); }
float exactScale() { return modelFloats[1]; }
float centredScale() { return modelFloats[2]; }

// looseQuad repeats values of the row past its last column. It has no branch, so that loads overlap.
vec4 looseQuad(uint row, uint quad) {
    if (COLUMNS % 4 == 0) return dataQuads[row * (COLUMNS / 4) + (COLUMNS == PADDED_COLUMNS ? quad : min(quad, COLUMNS / 4 - 1))];
    vec4 x;
    [[unroll]] for (uint i = 0; i < 4; i++) x[i] = i < COLUMNS ? data[row * COLUMNS + min(4 * quad + i, COLUMNS - 1)] : 0;
    return x;
}

// trimmed is zero past the last column, as the model's tables are.
vec4 trimmed(vec4 x, uint quad) {
    return COLUMNS == PADDED_COLUMNS ? x : mix(vec4(0), x, lessThan(4 * quad + uvec4(0, 1, 2, 3), uvec4(COLUMNS)));
}

vec4 rowQuad(uint row, uint quad) { return trimmed(looseQuad(row, quad), quad); }

// Centroid is a quad of one. Its low part is scaled already.
struct Centroid { vec4 high, low; };

Centroid centroidQuad(uint cluster, uint quad) {
    return Centroid(model[HIGH + cluster * QUADS + quad], model[LOW + cluster * QUADS + quad]);
}

// residual is row minus centroid, scaled, and right to rounding however far both are from the origin.
// Given two subtractions, a compiler might add the centroid's parts first, and lose the low one.
vec4 residual(vec4 x, Centroid c) { return fma(x - c.high, vec4(exactScale()), -c.low); }
