#version 450
// Does the job of neighbours_select for short lists and few rows, which would leave most of a
// workgroup idle there. An invocation owns one list, and keeps it in registers.
#extension GL_EXT_control_flow_attributes : require
#extension GL_GOOGLE_include_directive : require
#include "neighbours_lists.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint PLACES = 16; // at least k

uvec2 best[PLACES];

// insert needs no rule for ties: rows come in order, so an entry goes after its equals.
void insert(uvec2 entry) {
    [[unroll]] for (uint i = PLACES - 1; i > 0; i--) {
        best[i] = entry.x > best[i - 1].x ? best[i - 1] : entry.x > best[i].x ? entry : best[i];
    }
    best[0] = entry.x > best[0].x ? entry : best[0];
}

void main() {
    uint query = gl_WorkGroupID.y * gl_WorkGroupSize.x + gl_LocalInvocationIndex, lane = gl_WorkGroupID.x, list = (query * lanes + lane) * k;
    if (query >= queries) return;
    // Loads and stores are much code for a software driver, so the list moves past one of each.
    [[unroll]] for (uint i = 0; i < PLACES; i++) best[i] = uvec2(0);
    [[dont_unroll]] for (uint left = k; left > 0; left--) {
        [[unroll]] for (uint i = PLACES - 1; i > 0; i--) best[i] = best[i - 1];
        best[0] = lists[list + left - 1];
    }

    uint end = min((lane + 1) * laneRows, rows);
    for (uint row = lane * laneRows; row < end; row += 4) {
        uvec4 merit = merits(query, row);
        [[dont_unroll]] for (uint i = row; i < min(row + 4, end); i++, merit = merit.yzwx) {
            if (merit.x > best[PLACES - 1].x) insert(entryOf(merit.x, i));
        }
    }

    [[dont_unroll]] for (uint place = 0; place < k; place++) {
        lists[list + place] = best[0];
        [[unroll]] for (uint i = 1; i < PLACES; i++) best[i - 1] = best[i];
    }
}
