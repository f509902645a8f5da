/* Embedding tables and linear layers in a safetensors file, such as `ridge quantize` writes. See
 * docs/formats.md. */
#ifndef RIDGE_TABLE_FILE_H
#define RIDGE_TABLE_FILE_H

#include <ridge/embedding.h>
#include <ridge/linear.h>

/* Threads may share it. */
typedef struct ridge_table_file ridge_table_file;

/* Reads the file into memory, so that nothing which happens to it afterwards matters. A file that would take
 * more than three quarters of the available memory is mapped instead. */
RIDGE_API ridge_status ridge_table_file_open(const char *path, ridge_table_file **file);
/* Maps the file: it opens at once, and processes share its memory. While it is open it may be replaced by a
 * rename, but writing into it changes the tables, and shortening it ends the process with SIGBUS. */
RIDGE_API ridge_status ridge_table_file_map(const char *path, ridge_table_file **file);
RIDGE_API void ridge_table_file_close(ridge_table_file *file);

/* The tables' names, in the order in which they were saved, or sorted if the file does not say. NULL past the
 * last. */
RIDGE_API const char *ridge_table_file_name(const ridge_table_file *file, int64_t index);

/* Fills in a layout that started as RIDGE_EMBEDDING_LAYOUT_INIT. Its pointers last until the file closes. */
RIDGE_API ridge_status ridge_table_file_layout(const ridge_table_file *file, const char *name,
                                               ridge_embedding_layout *layout);

/* The same two for its layers. The options are ready for ridge_linear_create, after which the file may be
 * closed. */
RIDGE_API const char *ridge_table_file_layer_name(const ridge_table_file *file, int64_t index);
RIDGE_API ridge_status ridge_table_file_layer(const ridge_table_file *file, const char *name,
                                              ridge_linear_options *options);

/* Replaces `path` only once all of it is written. */
RIDGE_API ridge_status ridge_table_file_save(const char *path, const char *const *names,
                                             const ridge_embedding_layout *const *layouts, int64_t count);
/* Each name has a layout or a layer, and NULL for the other. An array that would hold only NULL may itself
 * be. */
RIDGE_API ridge_status ridge_table_file_save_with_layers(const char *path, const char *const *names,
                                                         const ridge_embedding_layout *const *layouts,
                                                         const ridge_linear_layer *const *layers,
                                                         int64_t count);

#endif
