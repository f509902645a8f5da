/* A survey of many results files. */
#pragma once

#include "report/survey.h"

/* Told how far the reading is. Anything but RIDGE_OK ends it. */
typedef ridge_status (*reading_callback)(int64_t done, int64_t total, const char *path);

/* Adds the files, of which there is at least one, and finishes the survey. */
ridge_status survey_files(survey *all, const char *const *paths, int count, double threshold,
                          reading_callback before_batch);
