# It runs the installed likwid-bench, so it builds without it.
ridge_add_plugin(likwid likwid.c)
