#include "ops/embedding/update.h"

#include "core/status.h"
#include "ops/embedding/quantize.h"
#include "ops/embedding/resolve.h"

#include <pthread.h>

/* One lock serves all tables, since a lookup may span any of them. An update holds it only while it copies
 * finished rows. */
static pthread_rwlock_t writing = PTHREAD_RWLOCK_INITIALIZER;

void hold_updates(void) {
    pthread_rwlock_rdlock(&writing);
}

void release_updates(void) {
    pthread_rwlock_unlock(&writing);
}

static void renew_lock(void) {
    writing = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

/* A child must not inherit half an update. */
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(hold_updates, release_updates, renew_lock);
}

/* The stored row of a valid index, or -1. */
static ridge_status find_row(ridge_context *context, const ridge_embedding_table *table, int64_t index,
                             int64_t *row) {
    if (table->layout.mapping) {
        int32_t mapped = 0;
        TRY(ridge_download(context, &mapped, table->layout.mapping + index, sizeof mapped));
        *row = mapped;
        return mapped >= -1 && mapped < table->layout.row_count
                   ? RIDGE_OK
                   : bad_mapping_value(index, mapped, table->layout.row_count);
    }
    *row = index;
    if (table->ranks) { /* Only a GPU's table has ranks without a mapping. */
        rank_word word = {0};
        TRY(ridge_download(context, &word, (const rank_word *)table->ranks + index / 32, sizeof word));
        *row = word.kept >> index % 32 & 1 ? (int64_t)ranked_row(word, (uint64_t)index) : -1;
    }
    return RIDGE_OK;
}

static ridge_status find_rows(ridge_context *context, const ridge_embedding_table *table,
                              const int64_t *indices, int64_t count, int64_t *rows) {
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = indices[i];
        if (index < 0 || index >= table->index_limit) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "indices[%" PRId64 "] is %" PRId64 ", but the table has %" PRId64 " rows", i, index,
                        table->index_limit);
        }
        TRY(find_row(context, table, index, &rows[i]));
        if (rows[i] < 0) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "indices[%" PRId64 "] is %" PRId64 ", which is pruned, and so has no row to replace",
                        i, index);
        }
    }
    return RIDGE_OK;
}

static ridge_status pack_rows(ridge_context *context, const ridge_embedding_table *table, int64_t count,
                              const float *weights, uint8_t *packed) {
    const int32_t bits = table->layout.bits;
    const int64_t dim = table->layout.dim;
    if (table->format.codes_at == 0) {
        return quantize_slice(context, bits, dim, 0, count, weights, packed);
    }
    for (int64_t i = 0; i < count; i++) {
        if (!quantize_row(bits, dim, table->format, weights + i * dim, packed + i * table->format.bytes)) {
            return explain_row(weights + i * dim, dim, i, "the float16 scale of a TBE row");
        }
    }
    return RIDGE_OK;
}

static ridge_status update(ridge_context *context, ridge_embedding_table *table, const int64_t *indices,
                           int64_t count, const float *weights, arena *scope) {
    const row_format *format = &table->format;
    int64_t *rows = arena_allocate(scope, count, sizeof *rows);
    uint8_t *packed = arena_allocate(scope, count, format->bytes);
    TRY(allocated(rows ? packed : NULL));
    TRY(find_rows(context, table, indices, count, rows));
    TRY_IN(pack_rows(context, table, count, weights, packed), "weights");

    ridge_status status = RIDGE_OK;
    pthread_rwlock_wrlock(&writing);
    atomic_fetch_add(&table->changes, 1);
    atomic_thread_fence(memory_order_release);
    for (int64_t i = 0; i < count && status == RIDGE_OK; i++) {
        status = ridge_upload(context, (uint8_t *)table->layout.rows + rows[i] * format->stride,
                              packed + i * format->bytes, format->bytes);
    }
    atomic_fetch_add(&table->changes, 1);
    pthread_rwlock_unlock(&writing);
    return status;
}

ridge_status ridge_embedding_table_update(ridge_context *context, ridge_embedding_table *table,
                                          const int64_t *indices, int64_t count, const float *weights) {
    ridge_context local;
    context = context_or_local(context, &local);
    TRY(check_table_is_reachable(context, table));
    TRY(require_count(count, "count"));
    TRY(check_rows(table->layout.bits, table->layout.dim, count, weights, indices, "indices"));
    if (!table->layout.is_writable) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "the table borrows its rows, and its layout does not say is_writable");
    }
    arena scope = {0};
    const ridge_status status = update(context, table, indices, count, weights, &scope);
    arena_release(&scope);
    return status;
}
