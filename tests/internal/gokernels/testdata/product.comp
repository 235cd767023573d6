#version 450
const int TILE = 8;
layout(local_size_x = TILE, local_size_y = TILE) in;
layout(push_constant) uniform P { int m, n, k; };
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
shared float left[TILE][TILE], right[TILE][TILE];

void main() {
    int x = int(gl_LocalInvocationID.x), y = int(gl_LocalInvocationID.y);
    int column = int(gl_GlobalInvocationID.x), row = int(gl_GlobalInvocationID.y);
    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        float fromA = 0, fromB = 0;
        if (row < m && start + x < k) fromA = a[row * k + start + x];
        if (start + y < k && column < n) fromB = b[(start + y) * n + column];
        left[y][x] = fromA;
        right[y][x] = fromB;
        barrier();
        for (int i = 0; i < TILE; i++) sum += left[y][i] * right[i][x];
        barrier();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}
