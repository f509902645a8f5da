/* Memory and processor limits, from made-up copies of /proc and /sys. */
#include "core/limits.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "support/testing.h"

static char root[32];

static int make_root(void **state) {
    snprintf(root, sizeof root, "/tmp/ridge-limits-XXXXXX");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    return remove(path);
}

static int remove_root(void **state) {
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void without_groups_the_machine_is_the_limit(void **state) {
    assert_int_equal(available_memory_under(root), INT64_MAX);
    put("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 100 kB\nMemAvailable:    4000 kB\n");
    assert_int_equal(available_memory_under(root), 4000 * 1024);
    assert_int_equal(quota_threads_under(root), INT64_MAX);
}

static void version_2_takes_the_tightest_of_the_ancestors(void **state) {
    put("proc/meminfo", "MemAvailable: 4000 kB\n");
    put("proc/self/cgroup", "0::/jobs/one\n");
    put("sys/fs/cgroup/jobs/one/memory.max", "max\n");
    put("sys/fs/cgroup/jobs/one/cpu.max", "max 100000\n");
    assert_int_equal(available_memory_under(root), 4000 * 1024);
    assert_int_equal(quota_threads_under(root), INT64_MAX);
    put("sys/fs/cgroup/jobs/memory.max", "1000000\n");
    put("sys/fs/cgroup/jobs/memory.current", "700000\n");
    put("sys/fs/cgroup/jobs/memory.stat", "anon 400000\nactive_file 100000\ninactive_file 200000\n");
    put("sys/fs/cgroup/jobs/cpu.max", "350000 100000\n");
    assert_int_equal(available_memory_under(root), 500000);
    assert_int_equal(quota_threads_under(root), 3);
    put("sys/fs/cgroup/jobs/memory.current", "1300000\n");
    put("sys/fs/cgroup/jobs/one/cpu.max", "20000 100000\n");
    assert_int_equal(available_memory_under(root), 0);
    assert_int_equal(quota_threads_under(root), 1);
}

/* A container sees its own group at the top, under a name that is the host's. */
static void version_1_in_a_container(void **state) {
    put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "900000\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 400000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    assert_int_equal(available_memory_under(root), 1500000);
    assert_int_equal(quota_threads_under(root), INT64_MAX);
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(quota_threads_under(root), 4);
}

static void hyperthreads_of_one_core_count_once(void **state) {
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    CPU_SET(2, &allowed);
    CPU_SET(3, &allowed);
    CPU_SET(66, &allowed);
    CPU_SET(69, &allowed);
    assert_int_equal(cores_under(root, &allowed), 4);
    put("sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "2,66\n");
    put("sys/devices/system/cpu/cpu66/topology/thread_siblings_list", "2,66\n");
    put("sys/devices/system/cpu/cpu3/topology/thread_siblings_list", "3,67\n");
    put("sys/devices/system/cpu/cpu69/topology/thread_siblings_list", "68-69\n");
    assert_int_equal(cores_under(root, &allowed), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(hyperthreads_of_one_core_count_once, make_root, remove_root),
        cmocka_unit_test_setup_teardown(without_groups_the_machine_is_the_limit, make_root, remove_root),
        cmocka_unit_test_setup_teardown(version_2_takes_the_tightest_of_the_ancestors, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(version_1_in_a_container, make_root, remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
