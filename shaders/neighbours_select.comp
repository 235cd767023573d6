#version 450
// Merges a tile of scores into sorted lists of the k best rows. A workgroup owns one list: that of
// one query, and of one lane, which is a slice of each tile. Few scores beat a list's last entry, so
// most of the work is one read. Those that do gather in shared memory, and are sorted and merged together.
#extension GL_EXT_control_flow_attributes : require
#extension GL_GOOGLE_include_directive : require
#include "neighbours_lists.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint THREADS = 128;

const uint STEP = 8 * THREADS, MOST_WAITING = 4 * THREADS, CAPACITY = MOST_WAITING + STEP;
const uint HEIGHT = CAPACITY / THREADS;

shared uvec2 waiting[CAPACITY];
shared uint waitingCount;

uint me, list;

bool beats(uvec2 a, uvec2 b) { return a.x > b.x || a.x == b.x && a.y > b.y; }

// A bitonic network whose comparisons all point one way, so that the count need not be a power of two.
void sortWaiting(uint count) {
    for (uint run = 1; run < count; run *= 2) {
        for (uint gap = run; gap > 0; gap /= 2) {
            for (uint pair = me, low; (low = 2 * pair - (pair & (gap - 1))) < count; pair += THREADS) {
                uint high = gap == run ? low ^ (2 * run - 1) : low + gap;
                if (high >= count) continue;
                uvec2 a = waiting[low], b = waiting[high];
                if (beats(b, a)) {
                    waiting[low] = b;
                    waiting[high] = a;
                }
            }
            barrier();
        }
    }
}

// rank counts the entries that beat one, among the first count of the list or of those waiting.
uint rank(uvec2 entry, uint count, bool inList) {
    uint low = 0;
    for (uint high = count; low < high;) {
        uint middle = (low + high) / 2;
        if (beats(inList ? lists[list + middle] : waiting[middle], entry)) low = middle + 1;
        else high = middle;
    }
    return low;
}

void syncList() {
    memoryBarrierBuffer();
    barrier();
}

// merge works in place. Entries only move toward the list's end, so it starts there, a block at a time.
void merge(uint count) {
    // This is a stack that moves as a whole, because an index that varies would take it out of the registers.
    uint places[HEIGHT], height = 0;
    for (uint i = me; i < count; i += THREADS, height++) {
        [[unroll]] for (uint j = HEIGHT - 1; j > 0; j--) places[j] = places[j - 1];
        places[0] = i + rank(waiting[i], k, true);
    }
    for (uint block = (k + THREADS - 1) / THREADS; block > 0; block--) {
        uint at = (block - 1) * THREADS + me;
        uvec2 entry = at < k ? lists[list + at] : uvec2(0);
        uint place = entry.x > 0 ? at + rank(entry, count, false) : k;
        syncList();
        if (place < k && place != at) lists[list + place] = entry;
    }
    syncList();
    for (; height > 0; height--) {
        if (places[0] < k) lists[list + places[0]] = waiting[me + (height - 1) * THREADS];
        [[unroll]] for (uint j = 1; j < HEIGHT; j++) places[j - 1] = places[j];
    }
    if (me == 0) waitingCount = 0;
    syncList();
}

// gather needs no rule for ties: a lane meets its rows in order, so an equal of the last entry comes after it.
void gather(uint start, uint end, uint bar) {
    for (uint row = start + 4 * me; row < end; row += 4 * THREADS) {
        uvec4 merit = merits(gl_WorkGroupID.y, row);
        if (!any(greaterThan(merit, uvec4(bar)))) continue;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (merit[i] > bar && row + i < end) waiting[atomicAdd(waitingCount, 1)] = entryOf(merit[i], row + i);
        }
    }
}

void main() {
    me = gl_LocalInvocationIndex;
    list = (gl_WorkGroupID.y * lanes + gl_WorkGroupID.x) * k;
    if (me == 0) waitingCount = 0;
    barrier();

    uint bar = lists[list + k - 1].x, end = min((gl_WorkGroupID.x + 1) * laneRows, rows);
    for (uint start = gl_WorkGroupID.x * laneRows; start < end;) {
        // Every score enters an empty list, so a short step sets a bar before many are sorted.
        uint stop = min(start + (bar == 0 && k <= THREADS / 2 ? THREADS : STEP), end);
        gather(start, stop, bar);
        start = stop;
        barrier();
        uint count = waitingCount;
        barrier();
        if (count >= (start < end ? clamp(k, THREADS / 4, MOST_WAITING) : 1)) {
            sortWaiting(count);
            merge(min(count, k));
            bar = lists[list + k - 1].x;
        }
    }
}
