/* The `main` of users' benchmarks. As the supervisor it uses only its own private copies of Ridge's parts. As
 * the child it uses only libridge, which is where the user's calls go too. */
#include "cli/bench_driver.h"

#include "bench/harness.h"

#include <dlfcn.h>
#include <errno.h>

static const char doc[] =
    "Checks each variant of each case against its reference, then times the ones that are right.\v"
    "Exits 1 if a variant was wrong or failed.";

static ridge_status supervise(invocation *call) {
    bench_request request;
    TRY(bench_request_parse(call, doc, &request));
    return bench_supervise(call, &request);
}

static ridge_status serve(invocation *call) {
    /* By name, this would be the private copy. */
    const char *(*last_error)(void) = dlsym(RTLD_DEFAULT, "ridge_last_error");
    ridge_status status = ridge_private_serve(ridge_benchmarks);
    return fail(status, "%s", last_error());
}

RIDGE_API int main(int count, char **arguments) {
    bool is_child = count > 1 && strcmp(arguments[1], "--serve") == 0;
    return run_command(&(command){.run = is_child ? serve : supervise},
                       &(invocation){program_invocation_short_name, arguments, 1});
}
