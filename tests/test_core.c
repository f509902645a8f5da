#include "core/half.h"
#include "core/plugin.h"
#include "core/tensor.h"
#include "core/text.h"
#include "core/widen.h"
#include "support/bag_trial.h"
#include "support/testing.h"

#include <math.h>

static void every_half_converts_both_ways(void **state) {
    enum { INFINITE = 0x7c00, COUNT = 1 << 16 };
    static uint16_t halves[COUNT];
    static float widened[COUNT];
    for (int i = 0; i < COUNT; i++) {
        halves[i] = (uint16_t)i;
    }
    widen_halves((const uint8_t *)halves, 13, widened);
    widen_halves((const uint8_t *)(halves + 13), COUNT - 13, widened + 13);
    for (int i = 0; i < COUNT; i++) {
        float value = float_from_half(halves[i]);
        if ((i & 0x7fff) > INFINITE) {
            assert_true(isnan(value) && isnan(widened[i]) && isnan(float_from_half(half_from_float(value))));
            continue;
        }
        assert_int_equal(float_bits(widened[i]), float_bits(value));
        assert_int_equal(half_from_float(value), i);
        if ((i & 0x7fff) < INFINITE) {
            assert_true(value == oracle_half((const uint8_t *)&halves[i]));
            /* Read as finite, infinity's bits are 2^16, which is where rounding puts it. */
            float tie = (value + oracle_half((const uint8_t *)&halves[i + 1])) / 2;
            assert_int_equal(half_from_float(tie), i + i % 2);
            assert_int_equal(half_from_float(nextafterf(tie, 0)), i);
            assert_int_equal(half_from_float(nextafterf(tie, 2 * tie)), i + 1);
        }
    }
}

static void any_stretch_of_a_tensor_converts(void **state) {
    /* Big-endian, column-major and unaligned. Element (i, j, k) is its row-major position, less 5. */
    uint8_t bytes[1 + 2 * 24];
    for (int position = 0; position < 24; position++) {
        int i = position / 12, j = position / 4 % 3, k = position % 4;
        bytes[1 + 2 * (i + 2 * j + 6 * k)] = position < 5 ? 0xff : 0;
        bytes[2 + 2 * (i + 2 * j + 6 * k)] = (uint8_t)(position - 5);
    }
    tensor array = {.data = bytes + 1, .big_endian = true, .rank = 3, .shape = {2, 3, 4}};
    tensor_set_dtype(&array, RIDGE_INT16);
    int64_t size = 0;
    assert_ok(tensor_lay_out(&array, true, &size));
    assert_int_equal(size, 48);
    for (int first = 0; first < 24; first++) {
        int32_t integers[24];
        float floats[24];
        assert_ok(tensor_convert(&array, first, 24 - first, RIDGE_INT32, integers));
        assert_ok(tensor_convert(&array, first, 24 - first, RIDGE_FLOAT32, floats));
        for (int i = 0; i < 24 - first; i++) {
            assert_true(integers[i] == first + i - 5 && floats[i] == (float)integers[i]);
        }
    }
    assert_fails(tensor_convert(&array, 5, 3, RIDGE_BOOL, bytes), RIDGE_INVALID_ARGUMENT,
                 "position 7 holds 2");
}

static void figures_have_three_digits(void **state) {
    assert_string_equal(format_bytes(999).text, "999 B");
    assert_string_equal(format_bytes(999.6e3).text, "1.00 MB");
    assert_string_equal(format_bytes(1.25e9).text, "1.25 GB");
    assert_string_equal(format_seconds(12.54e-6).text, "12.5 us");
    assert_string_equal(format_seconds(1500).text, "1500 s");
    assert_string_equal(format_figure(9.996).text, "10.0");
    assert_string_equal(format_figure(0.0123).text, "0.0123");
}

static void all_of_the_text_must_be_the_value(void **state) {
    const char *const bad[] = {"", "4x", "1e99", "11", "-1", "nan", "99999999999999999999"};
    int64_t integer = 0;
    double number = 0;
    int choice = 0;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_fails(parse_integer(bad[i], "n", 0, 10, &integer), RIDGE_INVALID_ARGUMENT, "from 0 to 10");
        assert_fails(parse_number(bad[i], "n", 0, 10, &number), RIDGE_INVALID_ARGUMENT, "from 0 to 10");
        assert_fails(parse_choice(bad[i], "n", "4,110", &choice), RIDGE_INVALID_ARGUMENT, "one of 4,110");
    }
    assert_ok(parse_integer("010", "n", 0, 10, &integer));
    assert_ok(parse_number("2.5e-1", "n", 0, 10, &number));
    assert_ok(parse_choice("mean", "n", "sum,mean", &choice));
    assert_true(integer == 10 && number == 0.25 && choice == 1);
}

static void a_long_list_is_cut(void **state) {
    char list[12] = "";
    append_to_list(list, sizeof list, "one");
    append_to_list(list, sizeof list, "two");
    assert_string_equal(list, "one, two");
    append_to_list(list, sizeof list, "three");
    append_to_list(list, sizeof list, "four");
    assert_string_equal(list, "one, two...");
}

static void a_missing_plugin_names_its_cure(void **state) {
    const void *table = NULL;
    assert_fails(plugin_load("abacus", "buy one", &table), RIDGE_UNAVAILABLE,
                 "built without abacus; buy one");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_converts_both_ways),
        cmocka_unit_test(any_stretch_of_a_tensor_converts),
        cmocka_unit_test(figures_have_three_digits),
        cmocka_unit_test(all_of_the_text_must_be_the_value),
        cmocka_unit_test(a_long_list_is_cut),
        cmocka_unit_test(a_missing_plugin_names_its_cure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
