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

const float INFINITY = uintBitsToFloat(0x7f800000u);

layout(binding = 0) readonly buffer Data { float data[]; };
layout(binding = 0) readonly buffer DataQuads { vec4 dataQuads[]; };
layout(binding = 1) readonly buffer Model { vec4 model[]; };
layout(binding = 1) readonly buffer ModelFloats { float modelFloats[]; };

uint centroidsInUse() { return uint(modelFloats[0]); }
float exactScale() { return modelFloats[1]; }
float centredScale() { return modelFloats[2]; }

// rowQuad is zero past the last column, as the model's tables are.
vec4 rowQuad(uint row, uint quad) {
    if (COLUMNS % 4 == 0) {
        return COLUMNS == PADDED_COLUMNS || quad < COLUMNS / 4 ? dataQuads[row * (COLUMNS / 4) + quad] : vec4(0);
    }
    vec4 x = vec4(0);
    [[unroll]] for (uint i = 0; i < 4; i++) {
        if (4 * quad + i < COLUMNS) x[i] = data[row * COLUMNS + 4 * quad + i];
    }
    return x;
}

// residual is row minus centroid, right to rounding however far both are from the origin.
// Without precise, a compiler may add the centroid's two parts first, and lose the low one.
vec4 residual(vec4 x, uint cluster, uint quad) {
    precise vec4 r = (x - model[HIGH + cluster * QUADS + quad]) - model[LOW + cluster * QUADS + quad];
    return r * exactScale();
}
