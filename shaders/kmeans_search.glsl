// What the kernels that search for the nearest centroid share.

layout(push_constant) uniform Params {
    uint rows;
    // One dispatch searches these centroids, and carries on from the one before it.
    uint firstCentroid, endCentroid;
    // A score is off by at most scoreError times its terms. An error below
    // harmless times the distance is not worth a second look.
    float scoreError, harmless;
};

layout(binding = 2) buffer Labels { uint labels[]; };
layout(binding = 3) buffer Work {
    uint unsureCount;
    // For each row: a slot of the list of unsure rows, then its best score, then its second best.
    uint work[];
};

struct Nearest {
    float best, second;
    uint label;
};

// FAR is the largest float, because a compiler may assume that none is infinite.
const float FAR = 3.4028234e38;
const Nearest NONE = Nearest(FAR, FAR, 0);

// consider takes centroids in rising order, so that the first of equals wins.
void consider(inout Nearest n, float score, uint label) {
    n.second = min(n.second, max(n.best, score));
    n.label = score < n.best ? label : n.label;
    n.best = min(n.best, score);
}

void merge(inout Nearest n, Nearest other) {
    n.second = min(min(n.second, other.second), max(n.best, other.best));
    if (other.best < n.best || other.best == n.best && other.label < n.label) n.label = other.label;
    n.best = min(n.best, other.best);
}

// keep joins a row's result to those of earlier dispatches, and reports whether it is final.
bool keep(uint row, inout Nearest n) {
    if (firstCentroid > 0) {
        merge(n, Nearest(uintBitsToFloat(work[rows + row]), uintBitsToFloat(work[2 * rows + row]), labels[row]));
    }
    labels[row] = min(n.label, centroidsInUse() - 1); // in range even for a row of NaN
    if (endCentroid >= PADDED_K) return true;
    work[rows + row] = floatBitsToUint(n.best);
    work[2 * rows + row] = floatBitsToUint(n.second);
    return false;
}

// conclude takes scores of the form |c|² - 2x·c, which lose digits when a row is far from
// the origin compared with its distances. It lists the row for kmeans_refine if
// that loss could have changed the winner.
void conclude(uint row, Nearest n, float norm, float smallestTerm, float largestNorm) {
    if (!keep(row, n)) return;
    float distance = max(n.best + norm, 0);
    float error = scoreError * (norm + distance + smallestTerm);
    bool sure = norm < largestNorm && (n.second - n.best > error || error < harmless * distance);
    if (!sure) work[atomicAdd(unsureCount, 1)] = row;
}

// tileRow repeats the last row past the end, which is cheaper than skipping.
uint tileRow(uint tileRows, uint row) { return min(gl_WorkGroupID.x * tileRows + row, rows - 1); }

// The scale is a power of two, so no rearranging of this changes a bit.
vec4 centred(vec4 x, uint quad) { return (trimmed(x, quad) - model[ORIGIN + quad]) * centredScale(); }

// searchEnd takes in the first tile even if it is unused, for the rows' norms.
uint searchEnd() { return max(min(endCentroid, centroidsInUse()), firstCentroid + 1); }
