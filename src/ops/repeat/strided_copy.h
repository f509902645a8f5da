#pragma once

#include "ops/repeat/nest.h"

/* Runs the nest with ordinary stores, and touches no byte outside its elements. */
void strided_copy(const loop_nest *nest, const uint8_t *source, uint8_t *output);
