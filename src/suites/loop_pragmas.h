/* OpenMP's pragmas for a workload_loop. In the reference they are nothing. */
#pragma once

#ifdef _OPENMP
#define PRAGMA(text) _Pragma(#text)
#else
#define PRAGMA(text)
#endif
#define EACH_CELL PRAGMA(omp parallel for simd num_threads(call->threads))
#define EACH_ROW PRAGMA(omp parallel for num_threads(call->threads))
#define EACH_UNEVEN_ROW PRAGMA(omp parallel for schedule(dynamic) num_threads(call->threads))
#define EACH_COLUMN PRAGMA(omp simd)
