/* Integer weights for a peer that takes them already quantized. The suite's weights are exact in this form.
 */
#pragma once

#include <algorithm>
#include <cmath>
#include <ridge/linear.h>
#include <vector>

struct integer_weights {
    std::vector<int8_t> codes; /* n rows of k. */
    std::vector<float> scales; /* For each group, the scales of all n outputs. */

    /* The weight of greatest magnitude in each group gets the code `extreme`, or its negative. */
    integer_weights(const ridge_linear_options &layer, int64_t group, float extreme)
        : codes(layer.n * layer.k), scales((layer.k + group - 1) / group * layer.n) {
        for (int64_t output = 0; output < layer.n; output++) {
            for (int64_t first = 0; first < layer.k; first += group) {
                const float *start = layer.weight + output * layer.k + first,
                            *end = start + std::min(group, layer.k - first);
                const auto [low, high] = std::minmax_element(start, end);
                const float scale = scales[first / group * layer.n + output] =
                    std::max(-*low, *high) / extreme;
                std::transform(start, end, &codes[start - layer.weight], [scale](float weight) {
                    return static_cast<int8_t>(std::lrint(weight / scale));
                });
            }
        }
    }
};
