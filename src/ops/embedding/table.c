/* Making a table from a caller's *layout*, which says where its rows are and how they are stored. A pruned
 * table has a *mapping* from indices to stored rows, and where that keeps the rows in order, lookups use a
 * rank bitmap in its place (ranks.h). On the host the rows are borrowed. Another device gets a copy, unless
 * they are already there. */
#include "ops/embedding/table.h"

#include "core/status.h"
#include "ops/embedding/repack.h"

static bool is_row_width(int32_t bits) {
    return bits == 2 || bits == 4 || bits == 8 || bits == 16 || bits == 32;
}

int64_t ridge_embedding_row_bytes(int32_t bits, int64_t dim) {
    return is_row_width(bits) && dim >= 1 && dim <= MAX_DIM ? code_bytes(bits, dim) + trailer_bytes(bits) : 0;
}

ridge_status check_row_format(int32_t bits, int64_t dim) {
    if (!is_row_width(bits)) {
        return fail(RIDGE_INVALID_ARGUMENT, "bits is %d; it must be 2, 4, 8, 16 (float16) or 32 (float32)",
                    bits);
    }
    if (dim < 1 || dim > MAX_DIM) {
        return fail(RIDGE_INVALID_ARGUMENT, "dim is %" PRId64 "; it must be from 1 to %d", dim, MAX_DIM);
    }
    return RIDGE_OK;
}

static int64_t index_limit(const ridge_embedding_layout *layout) {
    return layout->mapping ? layout->mapping_count : layout->row_count;
}

row_format format_of(const ridge_embedding_layout *layout) {
    const int64_t codes = code_bytes(layout->bits, layout->dim);
    const bool is_tbe = layout->row_layout == RIDGE_ROWS_TBE && layout->bits <= 8;
    const int64_t affine = is_tbe ? 2 * (int64_t)sizeof(uint16_t) : trailer_bytes(layout->bits);
    return (row_format){codes + affine, layout->row_stride ? layout->row_stride : codes + affine,
                        is_tbe ? affine : 0, is_tbe ? 0 : codes, is_tbe || layout->bits < 8};
}

static ridge_status check_row_layout(const ridge_embedding_layout *layout) {
    if ((unsigned)layout->row_layout > RIDGE_ROWS_TBE) {
        return fail(RIDGE_INVALID_ARGUMENT, "row_layout is %d, which is no ridge_row_layout",
                    layout->row_layout);
    }
    const row_format format = format_of(layout);
    if (format.stride < format.bytes || format.stride > INT32_MAX) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "row_stride is %" PRId64 "; it must be from %" PRId64 ", the bytes of a row, to 2^31 - 1",
                    format.stride, format.bytes);
    }
    return RIDGE_OK;
}

static ridge_status check_unknown(const ridge_embedding_layout *layout) {
    if ((unsigned)layout->unknown > RIDGE_UNKNOWN_REPLACE) {
        return fail(RIDGE_INVALID_ARGUMENT, "unknown is %d, which is no ridge_unknown", layout->unknown);
    }
    if (layout->unknown == RIDGE_UNKNOWN_REPLACE &&
        (uint64_t)layout->unknown_index >= (uint64_t)index_limit(layout)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "unknown indices are to read row %" PRId64 ", but the table has %" PRId64 " rows",
                    layout->unknown_index, index_limit(layout));
    }
    return RIDGE_OK;
}

ridge_status adopt_layout(ridge_embedding_layout *layout, const ridge_embedding_layout *given) {
    *layout = (ridge_embedding_layout)RIDGE_EMBEDDING_LAYOUT_INIT;
    TRY(adopt_struct(layout, sizeof *layout, given, "layout"));
    TRY(check_row_format(layout->bits, layout->dim));
    TRY(check_row_layout(layout));
    TRY(require_count(layout->row_count, "row_count"));
    TRY(require_count(layout->mapping_count, "mapping_count"));
    TRY(layout->row_count ? require(layout->rows, "rows") : RIDGE_OK);
    TRY(layout->mapping_count ? require(layout->mapping, "mapping") : RIDGE_OK);
    int64_t bytes = 0;
    if (!checked_multiply(layout->row_count, format_of(layout).stride + 4, &bytes) ||
        !checked_multiply(layout->mapping_count, sizeof(int32_t), &bytes)) {
        return fail(RIDGE_INVALID_ARGUMENT, "row_count %" PRId64 " or mapping_count %" PRId64 " is too large",
                    layout->row_count, layout->mapping_count);
    }
    if (layout->padding_index < -1 || layout->padding_index >= index_limit(layout)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "padding_index is %" PRId64 ", but the table has %" PRId64 " rows", layout->padding_index,
                    index_limit(layout));
    }
    return check_unknown(layout);
}

void borrow_table(const ridge_embedding_layout *layout, device *owner, ridge_embedding_table *table) {
    *table = (ridge_embedding_table){
        .layout = *layout,
        .format = format_of(layout),
        .index_limit = index_limit(layout),
        .device = owner,
    };
}

ridge_status bad_mapping_value(int64_t index, int64_t value, int64_t row_count) {
    return fail(RIDGE_INVALID_ARGUMENT,
                "mapping[%" PRId64 "] is %" PRId64 "; it must be -1 or one of the %" PRId64 " stored rows",
                index, value, row_count);
}

static ridge_status check_mapping(const int32_t *mapping, int64_t count, int64_t row_count) {
    for (int64_t index = 0; index < count; index++) {
        if (mapping[index] < -1 || mapping[index] >= row_count) {
            return bad_mapping_value(index, mapping[index], row_count);
        }
    }
    return RIDGE_OK;
}

/* Points `*address` at a copy on the table's device of what it points at now. */
static ridge_status move_to_device(ridge_embedding_table *table, const void **address, int64_t bytes) {
    void *copy = NULL;
    TRY(device_allocate_in(table->device, &table->scope, bytes, &copy));
    TRY(bytes ? table->device->backend->upload(table->device, copy, *address, bytes) : RIDGE_OK);
    *address = copy;
    return RIDGE_OK;
}

static ridge_status index_mapping(ridge_context *context, ridge_embedding_table *table, arena *temporary) {
    ridge_embedding_layout *layout = &table->layout;
    bool on_host = device_is_host(table->device);
    bool given_on_device = !on_host && context->pointers == RIDGE_POINTERS_DEVICE;
    int64_t mapping_bytes = layout->mapping_count * (int64_t)sizeof(int32_t);
    const int32_t *mapping = layout->mapping;
    if (given_on_device) {
        int32_t *copy = arena_allocate(temporary, mapping_bytes, 1);
        TRY(allocated(copy));
        TRY(ridge_download(context, copy, mapping, mapping_bytes));
        mapping = copy;
    }
    int64_t words = divide_up(layout->mapping_count, 32);
    rank_word *ranks = arena_allocate(temporary, words, sizeof *ranks);
    TRY(allocated(ranks));
    if (!build_ranks(mapping, layout->mapping_count, layout->row_count, ranks)) {
        TRY(check_mapping(mapping, layout->mapping_count, layout->row_count));
        return on_host || given_on_device
                   ? RIDGE_OK
                   : move_to_device(table, (const void **)&layout->mapping, mapping_bytes);
    }
    if (on_host) {
        table->ranks = pack_ranks_densely(ranks, words, &table->scope);
        return allocated(table->ranks);
    }
    table->ranks = &ranks->kept;
    layout->mapping = NULL;
    return move_to_device(table, (const void **)&table->ranks, words * (int64_t)sizeof *ranks);
}

static ridge_status prepare_table(ridge_context *context, ridge_embedding_table *table) {
    TRY(table->layout.is_trusted ? RIDGE_OK : check_sample_of_rows(context, &table->layout));
    if (table->layout.mapping) {
        arena temporary = {0};
        ridge_status status = index_mapping(context, table, &temporary);
        arena_release(&temporary);
        TRY(status);
    }
    if (device_is_host(table->device)) {
        return RIDGE_OK;
    }
    if (table->layout.unknown != RIDGE_UNKNOWN_ERROR) {
        const void *count = &(const int64_t){0};
        TRY(move_to_device(table, &count, sizeof(int64_t)));
        table->unknown_count_on_device = (int64_t *)count;
    }
    if (context->pointers == RIDGE_POINTERS_DEVICE) {
        return RIDGE_OK;
    }
    table->layout.is_writable = true;
    return move_to_device(table, &table->layout.rows, stored_bytes(table));
}

ridge_status ridge_embedding_table_create(ridge_context *context, const ridge_embedding_layout *layout,
                                          ridge_embedding_table **table) {
    TRY(require(table, "table"));
    *table = NULL;
    ridge_embedding_layout checked;
    TRY(adopt_layout(&checked, layout));
    ridge_context local;
    context = context_or_local(context, &local);
    ridge_embedding_table *made = memory_allocate(sizeof *made);
    TRY(allocated(made));
    borrow_table(&checked, device_retain(context->device), made);
    ridge_status status = prepare_table(context, made);
    if (status == RIDGE_OK) {
        *table = made;
    } else {
        ridge_embedding_table_destroy(made);
    }
    return status;
}

void ridge_embedding_table_destroy(ridge_embedding_table *table) {
    if (table) {
        arena_release(&table->scope);
        device_drop(table->device);
        memory_release(table);
    }
}

ridge_status check_table_is_reachable(const ridge_context *context, const ridge_embedding_table *table) {
    TRY(require(table, "the table"));
    return table->device->memory_domain == context->device->memory_domain
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT,
                      "the table was made by a context on %s, and this context on %s cannot reach it",
                      table->device->info.name, context->device->info.name);
}

ridge_status ridge_embedding_table_unknown_count(ridge_context *context, const ridge_embedding_table *table,
                                                 int64_t *count) {
    ridge_context local;
    context = context_or_local(context, &local);
    TRY(check_table_is_reachable(context, table));
    TRY(require(count, "count"));
    *count = table->unknown_count;
    return table->unknown_count_on_device
               ? ridge_download(context, count, table->unknown_count_on_device, sizeof *count)
               : RIDGE_OK;
}
