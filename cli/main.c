#include "cli/command.h"

#include <stdlib.h>
#include <string.h>

extern const command bench_command;
extern const command compare_command;
extern const command devices_command;
extern const command emit_command;
extern const command judge_command;
extern const command lookup_command;
extern const command matmul_command;
extern const command quantize_command;
extern const command repeat_command;
extern const command run_kernel_command;
extern const command report_command;

static const command *const commands[] = {
    &devices_command, &bench_command,      &judge_command,  &report_command,
    &compare_command, &quantize_command,   &lookup_command, &matmul_command,
    &repeat_command,  &run_kernel_command, &emit_command,
};

static void print_help(FILE *out) {
    fputs("Usage: ridge COMMAND [ARGUMENT...]\n"
          "Tells whether a compute kernel is right, how fast it is, and how far that is\n"
          "from the hardware's limit.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\nExamples:\n"
          "  ridge bench                  every suite at quick sizes, in about a minute\n"
          "  ridge bench embedding --set bits=4 -o results.json\n"
          "  ridge quantize --help        a command's own options and examples\n"
          "  ridge --version\n",
          out);
}

int main(int count, char **arguments) {
    if (count < 2) {
        print_help(stderr);
        return EXIT_BAD_INPUT;
    }
    const char *name = arguments[1];
    if (count == 3 && strcmp(name, "help") == 0) {
        name = arguments[1] = arguments[2];
        arguments[2] = "--help";
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--serve") == 0) { /* Started by another build's `ridge compare --run`. */
        return run_command(&bench_command, &(invocation){"ridge bench", arguments, 1});
    }
    if (strcmp(name, "--version") == 0) {
        printf("ridge %s\n", ridge_version());
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            char program[32];
            snprintf(program, sizeof program, "ridge %s", name);
            return run_command(commands[i], &(invocation){program, arguments, 2});
        }
    }
    fprintf(stderr, "ridge: there is no command '%s'; 'ridge --help' lists them\n", name);
    return EXIT_BAD_INPUT;
}
