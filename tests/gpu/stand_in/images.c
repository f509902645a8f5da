#include "images.h"

#include "threads.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

/* A kernel's .nv.info section is a list of these. In the sized format, `value` more bytes follow. */
typedef struct {
    uint8_t format, attribute;
    uint16_t value;
    uint32_t words[];
} info_entry;

enum { FORMAT_SIZED = 4, ATTRIBUTE_MAX_THREADS = 0x05, ATTRIBUTE_PARAMETER = 0x17 };

static bool is_elf(const void *image) {
    return strncmp(image, ELFMAG, SELFMAG) == 0;
}

size_t image_size(const void *image) {
    if (!is_elf(image)) {
        return strlen(image) + 1;
    }
    const Elf64_Ehdr *header = image;
    size_t sections_end = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    size_t segments_end = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    return sections_end > segments_end ? sections_end : segments_end;
}

static void read_info(const char *info, size_t size, kernel_facts *kernel) {
    for (size_t at = 0; at < size;) {
        const info_entry *entry = (const void *)(info + at);
        if (entry->attribute == ATTRIBUTE_MAX_THREADS) {
            kernel->max_threads = entry->words[0] * entry->words[1] * entry->words[2];
        } else if (entry->attribute == ATTRIBUTE_PARAMETER) {
            kernel->parameters[(entry->words[1] & 0xffff) % MAX_PARAMETERS].size =
                (uint16_t)(entry->words[2] >> 18);
            kernel->parameter_count++;
        }
        at += sizeof *entry + (entry->format == FORMAT_SIZED ? entry->value : 0);
    }
}

static bool find_in_cubin(const void *image, const char *name, kernel_facts *kernel) {
    static const char prefix[] = ".nv.info.";
    const Elf64_Ehdr *header = image;
    const char *bytes = image;
    const Elf64_Shdr *sections = (const void *)(bytes + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const char *title = bytes + sections[header->e_shstrndx].sh_offset + section->sh_name;
        if (strncmp(title, prefix, strlen(prefix)) == 0 && strcmp(title + strlen(prefix), name) == 0) {
            read_info(bytes + section->sh_offset, section->sh_size, kernel);
            return true;
        }
    }
    return false;
}

/* The library stays loaded. */
static bool find_in_library(const char *path, const char *name, kernel_facts *kernel) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "about_%s", name);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const kernel_facts *found = library ? dlsym(library, symbol) : NULL;
    if (found) {
        *(const emulated_gpu **)dlsym(library, "gpu") = &the_gpu;
        *kernel = *found;
    }
    return found;
}

bool image_find_kernel(const void *image, const char *name, kernel_facts *kernel) {
    *kernel = (kernel_facts){.max_threads = 1024};
    if (is_elf(image) && ((const Elf64_Ehdr *)image)->e_machine == EM_CUDA) {
        return find_in_cubin(image, name, kernel);
    }
    const bool is_path = !is_elf(image) && strncmp(image, "//", 2) != 0; /* PTX starts with a comment. */
    return is_path ? find_in_library(image, name, kernel)
                   : memmem(image, image_size(image), name, strlen(name)) != NULL;
}
