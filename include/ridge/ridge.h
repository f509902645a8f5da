#ifndef RIDGE_RIDGE_H
#define RIDGE_RIDGE_H

#include <ridge/answer.h>
#include <ridge/base.h>
#include <ridge/bench.h>
#include <ridge/context.h>
#include <ridge/embedding.h>
#include <ridge/kernel.h>
#include <ridge/linear.h>
#include <ridge/matmul.h>
#include <ridge/memory.h>
#include <ridge/repeat.h>
#include <ridge/table_file.h>

#endif
