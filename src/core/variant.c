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

static bool supports(const variant_header *variant, variant_need need) {
    bool device_has_type = need.dtype != RIDGE_FLOAT64 || (need.abilities & CAN_USE_DOUBLES);
    return !need.dtype || ((variant->dtypes & DTYPE_BIT(need.dtype)) && device_has_type);
}

static void explain_absence(const variant_table *table, variant_need need) {
    char names[512] = "";
    const variant_header *variant = NULL;
    for (int64_t index = 0; (variant = variant_at(table, need.device, index)); index++) {
        if (supports(variant, need)) {
            append_to_list(names, sizeof names, variant->name);
        }
    }
    const char *type = need.dtype ? dtype_name(need.dtype) : "", *in = need.dtype ? " in " : "";
    if (names[0]) {
        set_message("%s has no variant '%s' on this device%s%s; it has %s", table->operator_name, need.name,
                    in, type, names);
    } else {
        set_message("%s does not run on this device%s%s", table->operator_name, in, type);
    }
}

const void *variant_for(const variant_table *table, variant_need need) {
    const variant_header *variant = NULL;
    for (int64_t index = 0; (variant = variant_at(table, need.device, index)); index++) {
        if ((!need.name || strcmp(variant->name, need.name) == 0) && supports(variant, need)) {
            return variant;
        }
    }
    explain_absence(table, need);
    return NULL;
}

const void *variant_choose(const variant_table *table, device_kind device, const char *name) {
    return variant_for(table, (variant_need){device, .name = name});
}
