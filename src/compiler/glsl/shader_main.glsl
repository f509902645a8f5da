/* ---- Memory and the entry ---- */

uniform usampler2D texture0;
layout(location = 0) out uvec4 result;
#if CAN_FAULT
layout(location = 1) out uint reported_fault;
#endif

uvec4 texels[CELL_TEXELS];
uint fault = 0u;

uint load_word(int index) {
    return texelFetch(texture0, ivec2(index & ((1 << INPUT_WIDTH_BITS) - 1), index >> INPUT_WIDTH_BITS), 0).x;
}

uvec2 load_pair(int index) {
    return uvec2(load_word(index), load_word(index + 1));
}

/* An element of one or two bytes, in the high bits. */
uint load_to_top(int byte, int size) {
    return load_word(byte >> 2) << 8 * (4 - size - (byte & 3));
}

void compute_cell(int x, int y, int z);

void main() {
    uint texel = uint(gl_FragCoord.y) << OUTPUT_WIDTH_BITS | uint(gl_FragCoord.x);
    uvec3 size = uvec3(OUTPUT_SIZE);
    uint cell = min(texel / uint(CELL_TEXELS), size.x * size.y * size.z - 1u);
    compute_cell(int(cell % size.x), int(cell / size.x % size.y), int(cell / (size.x * size.y)));
    result = texels[texel % uint(CELL_TEXELS)];
#if CAN_FAULT
    /* Once a fragment's loops have run 65,535 times in all, llvmpipe ends each after one trip, and says nothing.
     * Then this one is cut short too. Its count is a uniform so that it stays a loop. */
    uint trips = 0u;
    while (trips < PROBE_TRIPS) {
        trips++;
    }
    reported_fault = trips == PROBE_TRIPS ? fault : LOOPS_CUT;
#endif
}

/* ---- The kernel ---- */
