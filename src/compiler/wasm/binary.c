/* The bytes of WebAssembly's binary format. Instructions are appended to a function as they are made, and
 * encode_module then puts the sections around the functions. Numbers are LEB128. */
#include "compiler/wasm/binary.h"

#include <string.h>

/* What every engine accepts, by the specification's JavaScript interface. */
enum { MAX_LOCALS = 50000, MAX_FUNCTION_BYTES = 7654321, MAX_PAGES = 65536 };

enum { TYPE_SECTION = 1, IMPORT_SECTION = 2, FUNCTION_SECTION = 3, EXPORT_SECTION = 7, CODE_SECTION = 10 };

static void append_byte(text_buffer *bytes, unsigned value) {
    text_append(bytes, &(uint8_t){(uint8_t)value}, 1);
}

static void append_unsigned(text_buffer *bytes, uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        append_byte(bytes, (value & 0x7f) | 0x80);
    }
    append_byte(bytes, (unsigned)value);
}

static void append_signed(text_buffer *bytes, int64_t value) {
    for (; value < -0x40 || value >= 0x40; value >>= 7) {
        append_byte(bytes, (value & 0x7f) | 0x80);
    }
    append_byte(bytes, value & 0x7f);
}

static void append_counted(text_buffer *bytes, const void *data, size_t size) {
    append_unsigned(bytes, size);
    text_append(bytes, data, size);
}

wasm_function *add_function(wasm_module *module, wasm_type parameter, int parameter_count, wasm_type result,
                            int result_count) {
    workspace *space = module->space;
    wasm_function *function = NEW(space, wasm_function, 1);
    *function = (wasm_function){module->function_count, NULL,   {space}, parameter_count, result,
                                result_count,           {space}};
    for (int i = 0; i < parameter_count; i++) {
        add_local(function, parameter);
    }
    APPEND(space, module->functions, module->function_count, function);
    return function;
}

int add_local(wasm_function *function, wasm_type type) {
    if (function->locals.size == MAX_LOCALS) {
        refuse(function->locals.space, NO_POSITION,
               "the kernel is too large for WebAssembly, where a function has at most %d values", MAX_LOCALS);
    }
    append_byte(&function->locals, type);
    return (int)function->locals.size - 1;
}

void put(wasm_function *function, wasm_opcode opcode) {
    append_byte(&function->code, opcode > 0xff ? opcode >> 8 : opcode);
    if (opcode > 0xff) {
        append_unsigned(&function->code, opcode & 0xff);
    }
}

void put_indexed(wasm_function *function, wasm_opcode opcode, int index) {
    put(function, opcode);
    append_unsigned(&function->code, (uint64_t)index);
}

void put_access(wasm_function *function, wasm_opcode opcode, int64_t offset) {
    put_indexed(function, opcode, 0); /* No alignment is promised. */
    append_unsigned(&function->code, (uint64_t)offset);
}

void put_lane_access(wasm_function *function, wasm_opcode opcode, int64_t offset, int lane) {
    put_access(function, opcode, offset);
    append_byte(&function->code, lane);
}

void put_i32(wasm_function *function, int64_t number) {
    put(function, I32_CONST);
    append_signed(&function->code, (int32_t)(uint32_t)number);
}

void put_i64(wasm_function *function, int64_t number) {
    put(function, I64_CONST);
    append_signed(&function->code, number);
}

void put_bytes(wasm_function *function, wasm_opcode opcode, const void *bytes, size_t size) {
    put(function, opcode);
    text_append(&function->code, bytes, size);
}

void put_shuffle(wasm_function *function, int a, int b, int c, int d) {
    const int lanes[] = {a, b, c, d};
    uint8_t bytes[16];
    for (int i = 0; i < 16; i++) {
        bytes[i] = (uint8_t)(4 * lanes[i / 4] + i % 4);
    }
    put_bytes(function, I8X16_SHUFFLE, bytes, sizeof bytes);
}

int put_open(wasm_function *function, wasm_opcode opcode) {
    put_indexed(function, opcode, WASM_NOTHING);
    return ++function->depth;
}

void put_end(wasm_function *function) {
    put(function, OP_END);
    function->depth--;
}

void put_branch(wasm_function *function, wasm_opcode opcode, int label) {
    put_indexed(function, opcode, function->depth - label);
}

/* ---- Sections ---- */

typedef struct {
    text_buffer entries;
    int count;
} section;

static text_buffer *next_entry(section *list) {
    list->count++;
    return &list->entries;
}

static void append_section(text_buffer *bytes, unsigned id, const section *list) {
    text_buffer contents = {bytes->space};
    append_unsigned(&contents, (uint64_t)list->count);
    text_append(&contents, list->entries.data, list->entries.size);
    append_byte(bytes, id);
    append_counted(bytes, contents.data, contents.size);
}

static void append_type(text_buffer *bytes, const wasm_function *function) {
    append_byte(bytes, 0x60);
    append_counted(bytes, function->locals.data, (size_t)function->parameter_count);
    append_unsigned(bytes, (uint64_t)function->result_count);
    for (int i = 0; i < function->result_count; i++) {
        append_byte(bytes, function->result);
    }
}

static void append_body(text_buffer *bytes, const wasm_function *function) {
    text_buffer body = {bytes->space};
    append_unsigned(&body, function->locals.size - (size_t)function->parameter_count);
    for (size_t i = (size_t)function->parameter_count; i < function->locals.size; i++) {
        append_byte(&body, 1);
        append_byte(&body, (uint8_t)function->locals.data[i]);
    }
    text_append(&body, function->code.data, function->code.size);
    append_byte(&body, OP_END);
    if (body.size > MAX_FUNCTION_BYTES) {
        refuse(bytes->space, NO_POSITION,
               "the kernel is too large for WebAssembly, where a function has at most %d bytes",
               MAX_FUNCTION_BYTES);
    }
    append_counted(bytes, body.data, body.size);
}

/* Returns how far from the end its flags are. */
static size_t append_memory_import(text_buffer *bytes) {
    enum { MEMORY = 2, HAS_MAXIMUM = 1 };
    append_counted(bytes, "env", strlen("env"));
    append_counted(bytes, "memory", strlen("memory"));
    append_byte(bytes, MEMORY);
    size_t flags_at = bytes->size;
    append_byte(bytes, HAS_MAXIMUM);
    append_unsigned(bytes, 1);
    append_unsigned(bytes, MAX_PAGES);
    return bytes->size - flags_at;
}

wasm_binary encode_module(const wasm_module *module) {
    const section empty = {{module->space}};
    section types = empty, imports = empty, functions = empty, exports = empty, bodies = empty;
    size_t flags_from_end = append_memory_import(next_entry(&imports));
    for (int i = 0; i < module->function_count; i++) {
        const wasm_function *function = module->functions[i];
        append_type(next_entry(&types), function);
        append_unsigned(next_entry(&functions), (uint64_t)i);
        append_body(next_entry(&bodies), function);
        if (function->exported_name) {
            append_counted(next_entry(&exports), function->exported_name, strlen(function->exported_name));
            append_byte(&exports.entries, 0);
            append_unsigned(&exports.entries, (uint64_t)i);
        }
    }
    text_buffer bytes = {module->space};
    text_append(&bytes, "\0asm\1\0\0\0", 8);
    append_section(&bytes, TYPE_SECTION, &types);
    append_section(&bytes, IMPORT_SECTION, &imports);
    size_t flags_at = bytes.size - flags_from_end;
    append_section(&bytes, FUNCTION_SECTION, &functions);
    append_section(&bytes, EXPORT_SECTION, &exports);
    append_section(&bytes, CODE_SECTION, &bodies);
    return (wasm_binary){bytes, flags_at};
}
