/* Ollama's builds have ggml's kernels for repacked weights, which are several times as fast for Q4_0, but
 * leave them off the list of buffer types. llama.cpp's own have them on it. */
#include <algorithm>
#include <dlfcn.h>
#include <ggml-backend.h>
#include <vector>

extern "C" void enable_repacking(void *build) {
    using type_list = std::vector<ggml_backend_buffer_type_t>;
    auto *list =
        reinterpret_cast<type_list &(*)()>(dlsym(build, "_Z39ggml_backend_cpu_get_extra_buffer_typesv"));
    auto *repacking = reinterpret_cast<ggml_backend_buffer_type_t (*)()>(
        dlsym(build, "_Z35ggml_backend_cpu_repack_buffer_typev"));
    if (list && repacking && std::count(list().begin(), list().end(), repacking()) == 0) {
        list().push_back(repacking());
    }
}
