#include "ops/repeat/nest.h"

void nest_wrap(loop_nest *nest, int64_t extent, int64_t source_stride) {
    repeat_loop *last = &nest->loops[nest->depth - 1];
    if (source_stride == last->extent * last->source_stride) {
        last->extent *= extent;
    } else if (extent > 1) {
        last[1] = (repeat_loop){extent, source_stride, nest_output_bytes(nest)};
        nest->depth++;
    }
}

void nest_from_layout(loop_nest *nest, const repeat_layout *layout) {
    nest_start(nest, layout->element_size);
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        nest_wrap(nest, layout->axes[axis].inner, 0);
        nest_wrap(nest, layout->axes[axis].size, layout->axes[axis].stride);
        nest_wrap(nest, layout->axes[axis].outer, 0);
    }
}

void nest_without_repeats(loop_nest *reads, const loop_nest *nest) {
    nest_start(reads, nest->loops[0].extent);
    for (int level = 1; level < nest->depth; level++) {
        if (!loop_repeats(nest->loops[level])) {
            nest_wrap(reads, nest->loops[level].extent, nest->loops[level].source_stride);
        }
    }
}
