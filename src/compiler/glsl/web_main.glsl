/* ---- Memory and the entry ---- */

layout(location = 0) out uvec4 result;
#if CAN_FAULT
layout(location = 1) out uint reported_fault;
#endif

uvec4 texels[GROUP_TEXELS];
uint fault = 0u;

/* These take an element out of the quad that holds it, by its index in the whole array. */
uint word_in(uvec4 quad, int index) {
    return quad[index & 3];
}

uvec2 pair_in(uvec4 quad, int index) {
    return uvec2(word_in(quad, 2 * index), word_in(quad, 2 * index + 1));
}

/* An element of one or two bytes, in the high bits. */
uint to_top(uvec4 quad, int byte, int size) {
    return word_in(quad, byte >> 2) << 8 * (4 - size - (byte & 3));
}

void compute_group(int x, int y, int z);

void main() {
    const uint row_texels = GROUPS.x * GROUP_TEXELS;
    uvec2 fragment = uvec2(gl_FragCoord.xy);
#if IS_PICTURE
    uint row = fragment.y;
    uint texel = fragment.x;
#else
    uint index = min(fragment.y << OUTPUT_WIDTH_BITS | fragment.x, row_texels * GROUPS.y * GROUPS.z - 1u);
    uint row = GROUPS.y * GROUPS.z == 1u ? 0u : index / row_texels;
    uint texel = index - row * row_texels;
#endif
    uint z = GROUPS.z == 1u ? 0u : row / GROUPS.y;
    uint x = GROUP_TEXELS == 1u ? texel : texel / GROUP_TEXELS;
    compute_group(int(x), int(row - z * GROUPS.y), int(z));
    result = texels[GROUP_TEXELS == 1u ? 0u : texel - x * GROUP_TEXELS];
#if CAN_FAULT
    /* If the driver has cut the kernel's loops short, it cuts this one too: see shader_main.glsl. */
    uint trips = 0u;
    while (trips < PROBE_TRIPS) {
        trips++;
    }
    reported_fault = trips == PROBE_TRIPS ? fault : LOOPS_CUT;
#endif
}

/* ---- The kernel ---- */
