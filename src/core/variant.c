#include "core/variant.h"

#include "core/status.h"
#include "core/text.h"

#include <string.h>

const void *variant_at(const variant_table *table, device_kind device, int64_t index) {
    for (size_t row = 0; row < table->count; row++) {
        const variant_header *variant = (const void *)((const char *)table->rows + row * table->row_size);
        if ((variant->devices & device) && cpu_has(variant->requires) && index-- == 0) {
            return variant;
        }
    }
    return NULL;
}

const char *variant_name_at(const variant_table *table, device_kind device, int64_t index) {
    const variant_header *variant = variant_at(table, device, index);
    return variant ? variant->name : NULL;
}

static void explain_absence(const variant_table *table, device_kind device, const char *name) {
    char names[512] = "";
    for (int64_t index = 0; variant_at(table, device, index); index++) {
        append_to_list(names, sizeof names, variant_name_at(table, device, index));
    }
    if (names[0]) {
        set_message("%s has no variant '%s' on this device; it has %s", table->operator_name, name, names);
    } else {
        set_message("%s does not run on this device", table->operator_name);
    }
}

const void *variant_choose(const variant_table *table, device_kind device, const char *name) {
    for (int64_t index = 0;; index++) {
        const variant_header *variant = variant_at(table, device, index);
        if (!variant) {
            explain_absence(table, device, name);
            return NULL;
        }
        if (!name || strcmp(variant->name, name) == 0) {
            return variant;
        }
    }
}
