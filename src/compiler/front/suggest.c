#include "compiler/front/suggest.h"

#include <string.h>
#include <strings.h>

enum { LONGEST_NAME = 48 };

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int64_t table[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                table[i][j] = i + j;
                continue;
            }
            table[i][j] = min_i64(min_i64(table[i - 1][j], table[i][j - 1]) + 1,
                                  table[i - 1][j - 1] + (strncasecmp(a + i - 1, b + j - 1, 1) != 0));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                table[i][j] = min_i64(table[i][j], table[i - 2][j - 2] + 1);
            }
        }
    }
    return (int)table[a_length][b_length];
}

void suggest(suggestion *nearest, const char *candidate) {
    int length = (int)strnlen(nearest->misspelt, LONGEST_NAME);
    int distance = edit_distance(nearest->misspelt, length, candidate, (int)strnlen(candidate, LONGEST_NAME));
    if (distance <= (length + 2) / 3 && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

const char *suggestion_text(workspace *space, const suggestion *nearest) {
    return nearest->best ? workspace_format(space, "; did you mean '%.60s'?", nearest->best) : "";
}
