/* The kernels for bfloat16 on both sides. The products are exact, and the sums are float32. */
#include "ops/linear/avx512.h"

#include "ops/linear/kernels.h"

enum { SUMS_INTEGERS = false };

static ALWAYS_INLINE int parts_of(ridge_storage storage) {
    return 1;
}

static ALWAYS_INLINE bool has_leftovers(ridge_storage storage) {
    return false;
}

static ALWAYS_INLINE bool has_short_sums(ridge_storage storage) {
    return false;
}

static ALWAYS_INLINE simd_f32 unpack(ridge_storage storage, const uint8_t *address, int part) {
    return simd_load(address);
}

static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
#ifdef RIDGE_EMULATE_AVX512
    sums = simd_fma((simd_f32)((simd_u32)x & 0xffff0000), (simd_f32)((simd_u32)weights & 0xffff0000), sums);
    return simd_fma((simd_f32)((simd_u32)x << 16), (simd_f32)((simd_u32)weights << 16), sums);
#else
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(x));
    return sums;
#endif
}

static ALWAYS_INLINE simd_f32 sums_as_floats(ridge_storage storage, simd_f32 sums) {
    return sums;
}

#include "ops/linear/tile.h"

static float prepare(const ridge_linear_options *form, const panel_layout *layout, ridge_dtype dtype,
                     const void *x, uint8_t *prepared) {
    memcpy(prepared, x, (size_t)form->k * sizeof(uint16_t));
    memset(prepared + form->k * 2, 0, sizeof(uint16_t));
    return 1;
}

static int64_t prepared_bytes(const panel_layout *layout, int64_t depth) {
    return depth * (int64_t)sizeof(uint16_t);
}

static bool has_tiny_values(const uint8_t *bfloats, int64_t count) {
    typedef uint16_t simd_u16 __attribute__((vector_size(sizeof(simd_f32))));
    const uint16_t limit = bfloat16_from_float(TINY_FACTOR) - 1;
    /* Subtracting one makes a magnitude of zero wrap around, so that a minimum ignores it. */
    __m512i least = _mm512_set1_epi16(-1);
    int64_t done = 0;
    for (; done + 2 * SIMD_LANES <= count; done += 2 * SIMD_LANES) {
        least = _mm512_min_epu16(least, (__m512i)(((simd_u16)simd_load(bfloats + 2 * done) & 0x7fff) - 1));
    }
    bool found = _mm512_cmple_epu16_mask(least, _mm512_set1_epi16((short)(limit - 1)));
    for (; done < count; done++) {
        found |= (uint16_t)((load_u16(bfloats + 2 * done) & 0x7fff) - 1) < limit;
    }
    return found;
}

/* clang-format off */
FOR_EACH_TILE(DEFINE_TILE, BFLOAT16)

const linear_kernels linear_bfloats_avx512bf16 = {
    SIMD_LANES, TILE_HEIGHT, {false}, RIDGE_BFLOAT16, prepare, prepared_bytes,
    {FOR_EACH_TILE(LIST_TILE, BFLOAT16)}, .has_tiny_values = has_tiny_values};
/* clang-format on */
