/* A worker (docs/benchmarks.md) that adds 1 to floats. Its argument says how it misbehaves. */
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHANNEL = 3, SETS = 2, MAX_COUNT = 4096 };

static float inputs[SETS][MAX_COUNT], output[MAX_COUNT];
static size_t bytes;
static bool is_checked;
static const char *fault;
static FILE *from, *to;

static void prepare(const json_t *request, float *input) {
    bytes = (size_t)json_integer_value(json_array_get(json_object_get(request, "outputs"), 0));
    if (json_array_size(json_object_get(request, "inputs")) > 0 && fread(input, 1, bytes, from) != bytes) {
        exit(1);
    }
    memset(output, 0xff, bytes);
    is_checked = true;
    fputs(strcmp(fault, "unavailable") == 0 ? "{\"unavailable\": \"no licence\"}\n" : "{}\n", to);
}

static void run(const json_t *request, const float *input) {
    static int runs;
    if (++runs > 5 && strcmp(fault, "dies") == 0) {
        exit(7);
    }
    while (strcmp(fault, "hangs") == 0) {
        pause();
    }
    static float seen[SETS][MAX_COUNT];
    json_int_t set = json_integer_value(json_object_get(request, "set"));
    bool is_known = memcmp(seen[set], input, bytes) == 0;
    if (strcmp(fault, "keeps-sets") != 0 || runs <= SETS) {
        memcpy(seen[set], input, bytes);
    }
    for (size_t i = 0; i < bytes / sizeof *output && (is_checked || strcmp(fault, "idles") != 0); i++) {
        output[i] = seen[set][i] + (strcmp(fault, "wrong") == 0 ? 2 : 1);
    }
    is_checked = false;
    /* A time that the test can recognise. */
    double seconds = 25e-6 * (double)json_integer_value(json_object_get(request, "repeats"));
    seconds /= is_known && strcmp(fault, "remembers") == 0 ? 10 : 1;
    if (strcmp(fault, "babbles") == 0) {
        fputs("hello\n", to);
    } else {
        fprintf(to, "{\"seconds\": %.9f}\n", seconds);
    }
}

int main(int count, char **arguments) {
    fault = arguments[count - 1];
    from = fdopen(CHANNEL, "r");
    to = fdopen(dup(CHANNEL), "w");
    char line[4096];
    while (fgets(line, sizeof line, from)) {
        json_t *request = json_loads(line, 0, NULL);
        const char *action = json_string_value(json_object_get(request, "do"));
        float *input = inputs[json_integer_value(json_object_get(request, "set"))];
        if (strcmp(action, "prepare") == 0) {
            prepare(request, input);
        } else if (strcmp(action, "run") == 0) {
            run(request, input);
        } else {
            fputs("{}\n", to);
            fwrite(output, 1, bytes, to);
        }
        fflush(to);
        json_decref(request);
    }
    return 0;
}
