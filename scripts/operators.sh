# shellcheck shell=bash
# Sourced, from the root of the repository, by the scripts that run something for every operator.

# Prints NAME for each tests/test_NAME.c that tests an operator: one whose name starts with a folder of src/ops.
operator_tests() {
    local folder
    for folder in src/ops/*; do
        compgen -G "tests/test_${folder##*/}*.c"
    done | sed 's|^tests/test_||; s|\.c$||'
}

# The same, but only those that run on the test devices.
operator_device_tests() {
    local name
    for name in $(operator_tests); do
        if grep -q test_device "tests/test_$name.c"; then echo "$name"; fi
    done
}

# Prints PROGRAM:PATTERN for a few tests that between them launch every hand-written GPU kernel, for slow tools. A
# test file names them in a comment, "Oclgrind: PATTERN...". RIDGE_TEST_ALL asks for all its tests.
short_device_tests() {
    local name chosen patterns
    for name in $(operator_device_tests) devices; do
        chosen=$(sed -n 's|^/\* Oclgrind: \(.*\) \*/$|\1|p' "tests/test_$name.c")
        [[ -n $chosen && ! -v RIDGE_TEST_ALL ]] || chosen='*'
        read -ra patterns <<<"$chosen"
        printf '%s\n' "${patterns[@]/#/$name:}"
    done
}
