#include "bench/machine.h"

#include "core/json.h"
#include "core/limits.h"

#include <sys/utsname.h>
#include <time.h>

#ifdef __clang__
#define COMPILER "clang " __clang_version__
#else
#define COMPILER "gcc " __VERSION__
#endif

json_t *describe_machine(void) {
    const cpu_description *cpu = cpu_describe();
    struct utsname system = {0};
    uname(&system);
    double load = 0;
    getloadavg(&load, 1);
    char date[32] = "";
    struct tm utc;
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    return json_pack("{s:o, s:s, s:o, s:s, s:o, s:i, s:i, s:[III], s:I, s:s, s:s, s:f, s:[]}", "host",
                     json_any_text(system.nodename), "date", date, "system",
                     json_sprintf("%s %s", system.sysname, system.release), "architecture", system.machine,
                     "cpu", json_any_text(cpu->model), "cores", cpu->cores, "usable_cores", usable_cores(),
                     "cache_bytes", (json_int_t)cpu->l1_bytes, (json_int_t)cpu->l2_bytes,
                     (json_int_t)cpu->l3_bytes, "available_memory_bytes", (json_int_t)available_memory(),
                     "compiler", COMPILER, "ridge_version", RIDGE_VERSION, "load", load, "devices");
}

static json_t *text_or_null(const char *text) {
    return text[0] ? json_any_text(text) : json_null();
}

json_t *describe_device(const device *described) {
    const device_info *info = &described->info;
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:i, s:I, s:I}", "name", info->name, "model",
                     json_any_text(info->model), "driver", json_any_text(info->driver), "uuid",
                     text_or_null(info->uuid), "pci_address", text_or_null(info->pci_address), "processors",
                     info->processors, "memory_bytes", (json_int_t)info->memory_bytes, "cache_bytes",
                     (json_int_t)info->cache_bytes);
}
