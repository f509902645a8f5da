/* The built-in benchmarks. A suite is an array of them, up to one with no name. */
#pragma once

#include <ridge/bench.h>

/* What to tell a user whose build lacks a peer's plugin. */
#define PEERS_CURE "'./run bench --peers' installs the peers and builds it"

/* Those of every suite, up to a NULL. */
const ridge_benchmark *const *builtin_benchmarks(void);
