#include "io/arrays.h"

#include "core/status.h"
#include "io/npy.h"

#include <string.h>

static bool starts_with(mapped_file file, const char *prefix) {
    return (size_t)file.size >= strlen(prefix) && memcmp(file.data, prefix, strlen(prefix)) == 0;
}

static ridge_status explain_other_format(mapped_file file) {
    if (starts_with(file, "PK\3\4") && !memmem(file.data, (size_t)min_i64(file.size, 512), ".pkl", 4)) {
        return fail(RIDGE_BAD_FILE, "it is a zip archive, such as .npz; convert one array with "
                                    "np.save('array.npy', np.load(path)[name]), or all of them with "
                                    "safetensors.numpy.save_file(dict(np.load(path)), 'arrays.safetensors')");
    }
    if (starts_with(file, "PK\3\4") || starts_with(file, "\x80")) {
        return fail(RIDGE_BAD_FILE,
                    "it is a Python pickle, which Ridge never loads; convert a PyTorch checkpoint with "
                    "safetensors.torch.save_file(torch.load(path), 'model.safetensors'), or an array with "
                    "np.save('array.npy', pickle.load(file))");
    }
    if (starts_with(file, "version https://git-lfs")) {
        return fail(RIDGE_BAD_FILE, "it is a Git LFS pointer, not the data; fetch it with 'git lfs pull'");
    }
    return fail(RIDGE_BAD_FILE,
                "it is neither .npy nor safetensors (judged by its first bytes, of %" PRId64 ")", file.size);
}

static ridge_status parse_npy_as_set(mapped_file file, arena *scope, tensor_set *set) {
    *set = (tensor_set){.tensors = arena_allocate(scope, 1, sizeof *set->tensors), .count = 1};
    TRY(allocated(set->tensors));
    set->tensors->name = NPY_TENSOR_NAME;
    return npy_parse(file, &set->tensors->array);
}

ridge_status parse_tensor_set(mapped_file file, arena *scope, tensor_set *set) {
    if (npy_has_magic(file)) {
        return parse_npy_as_set(file, scope, set);
    }
    return safetensors_has_magic(file) ? safetensors_parse(file, scope, set) : explain_other_format(file);
}

ridge_status read_tensor_set(const char *path, arena *scope, tensor_set *set, bool *is_npy) {
    mapped_file file;
    TRY(file_map(path, scope, &file));
    *is_npy = npy_has_magic(file);
    TRY_IN(parse_tensor_set(file, scope, set), "%s", path);
    return RIDGE_OK;
}

ridge_status read_array(const char *path, arena *scope, tensor *array) {
    tensor_set set;
    bool is_npy = false;
    TRY(read_tensor_set(path, scope, &set, &is_npy));
    if (set.count != 1) {
        return fail(RIDGE_BAD_FILE, "%s holds %" PRId64 " tensors, where one array is needed", path,
                    set.count);
    }
    *array = set.tensors->array;
    if (!is_npy && array->dtype == DTYPE_OPAQUE) {
        return fail(RIDGE_BAD_FILE, "%s: Ridge cannot read this tensor of %s", path, array->type_name);
    }
    return RIDGE_OK;
}

ridge_status check_array_output(const char *path, const tensor *array) {
    TRY(output_check_name(path, ".npy or .safetensors"));
    const bool is_opaque = array->dtype == DTYPE_OPAQUE;
    if (has_extension(path, ".safetensors") &&
        (is_opaque || (array->big_endian && array->element_size > 1))) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "cannot write %s: safetensors files cannot hold %s%s; name a .npy file", path,
                    is_opaque ? "" : "big-endian ", array->type_name);
    }
    if (!has_extension(path, ".safetensors") && !is_opaque && !traits_of(array->dtype)->npy_code) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "cannot write %s: .npy files cannot hold %s; name a .safetensors file", path,
                    array->type_name);
    }
    return RIDGE_OK;
}

ridge_status write_array(output_file *file, const tensor *array) {
    TRY(check_array_output(output_path(file), array));
    TRY(has_extension(output_path(file), ".safetensors")
            ? safetensors_write_header(file, &(named_tensor){LONE_RESULT_NAME, *array}, 1, NULL)
            : npy_write_header(file, array));
    return output_write(file, array->data, tensor_count(array) * array->element_size);
}
