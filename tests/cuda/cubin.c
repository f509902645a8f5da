#include "cubin.h"

#include <elf.h>
#include <string.h>

/* A kernel's .nv.info section is a list of these. In the sized format, `value` more bytes follow. */
typedef struct {
    uint8_t format, attribute;
    uint16_t value;
    uint32_t words[];
} info_entry;

enum { FORMAT_SIZED = 4, ATTRIBUTE_MAX_THREADS = 0x05, ATTRIBUTE_PARAMETER = 0x17 };

size_t cubin_size(const void *image) {
    const Elf64_Ehdr *header = image;
    size_t sections_end = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    size_t segments_end = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    return sections_end > segments_end ? sections_end : segments_end;
}

static void read_info(const char *info, size_t size, cubin_kernel *kernel) {
    *kernel = (cubin_kernel){.max_threads = 1024};
    for (size_t at = 0; at < size;) {
        const info_entry *entry = (const void *)(info + at);
        if (entry->attribute == ATTRIBUTE_MAX_THREADS) {
            kernel->max_threads = entry->words[0] * entry->words[1] * entry->words[2];
        } else if (entry->attribute == ATTRIBUTE_PARAMETER) {
            kernel->parameter_sizes[(entry->words[1] & 0xffff) % MAX_PARAMETERS] =
                (uint16_t)(entry->words[2] >> 18);
            kernel->parameter_count++;
        }
        at += sizeof *entry + (entry->format == FORMAT_SIZED ? entry->value : 0);
    }
}

bool cubin_find_kernel(const void *image, const char *name, cubin_kernel *kernel) {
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
