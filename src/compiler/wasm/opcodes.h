/* WebAssembly's value types and the instructions that Ridge uses, as its specification numbers them. */
#pragma once

typedef enum {
    WASM_NOTHING = 0x40,
    WASM_V128 = 0x7b,
    WASM_F64 = 0x7c,
    WASM_F32 = 0x7d,
    WASM_I64 = 0x7e,
    WASM_I32 = 0x7f
} wasm_type;

/* From 0x100 up, the high byte is a prefix. */
// clang-format off
typedef enum {
    OP_BLOCK = 0x02, OP_LOOP = 0x03, OP_IF = 0x04, OP_ELSE = 0x05, OP_END = 0x0b,
    OP_BR = 0x0c, OP_BR_IF = 0x0d, OP_RETURN = 0x0f, OP_CALL = 0x10, OP_SELECT = 0x1b,
    LOCAL_GET = 0x20, LOCAL_SET = 0x21, LOCAL_TEE = 0x22,

    I32_LOAD = 0x28, I64_LOAD = 0x29, F32_LOAD = 0x2a, F64_LOAD = 0x2b,
    I32_LOAD8_S = 0x2c, I32_LOAD8_U = 0x2d, I32_LOAD16_S = 0x2e, I32_LOAD16_U = 0x2f,
    I32_STORE = 0x36, F32_STORE = 0x38, F64_STORE = 0x39, I32_STORE8 = 0x3a, I32_STORE16 = 0x3b,
    I32_CONST = 0x41, I64_CONST = 0x42, F32_CONST = 0x43, F64_CONST = 0x44,

    I32_EQZ = 0x45, I32_EQ = 0x46, I32_NE = 0x47, I32_LT_S = 0x48, I32_LT_U = 0x49, I32_LE_S = 0x4c,
    I64_EQZ = 0x50,
    F32_EQ = 0x5b, F32_NE = 0x5c, F32_LT = 0x5d, F32_LE = 0x5f,
    F64_EQ = 0x61, F64_NE = 0x62, F64_LT = 0x63, F64_LE = 0x65,

    I32_CLZ = 0x67, I32_CTZ = 0x68, I32_ADD = 0x6a, I32_SUB = 0x6b, I32_MUL = 0x6c, I32_DIV_S = 0x6d,
    I32_DIV_U = 0x6e, I32_AND = 0x71, I32_OR = 0x72, I32_XOR = 0x73, I32_SHL = 0x74, I32_SHR_S = 0x75,
    I32_SHR_U = 0x76,
    I64_SUB = 0x7d, I64_OR = 0x84, I64_SHL = 0x86, I64_SHR_U = 0x88,
    F32_ABS = 0x8b, F32_NEG = 0x8c, F32_CEIL = 0x8d, F32_FLOOR = 0x8e, F32_TRUNC = 0x8f, F32_SQRT = 0x91,
    F32_ADD = 0x92, F32_SUB = 0x93, F32_MUL = 0x94, F32_DIV = 0x95, F32_MIN = 0x96, F32_MAX = 0x97,
    F64_ABS = 0x99, F64_NEG = 0x9a, F64_CEIL = 0x9b, F64_FLOOR = 0x9c, F64_TRUNC = 0x9d, F64_SQRT = 0x9f,
    F64_ADD = 0xa0, F64_SUB = 0xa1, F64_MUL = 0xa2, F64_DIV = 0xa3, F64_MIN = 0xa4, F64_MAX = 0xa5,

    F32_CONVERT_I32_S = 0xb2, F32_DEMOTE_F64 = 0xb6, F64_CONVERT_I32_S = 0xb7, F64_CONVERT_I32_U = 0xb8,
    F64_CONVERT_I64_S = 0xb9, F64_CONVERT_I64_U = 0xba, F64_PROMOTE_F32 = 0xbb,
    I32_WRAP_I64 = 0xa7, I64_EXTEND_I32_U = 0xad,
    I32_REINTERPRET_F32 = 0xbc, I64_REINTERPRET_F64 = 0xbd, F32_REINTERPRET_I32 = 0xbe, F64_REINTERPRET_I64 = 0xbf,
    I32_TRUNC_SAT_F32_S = 0xfc00, I32_TRUNC_SAT_F64_S = 0xfc02,

    V128_LOAD = 0xfd00, V128_LOAD16X4_S = 0xfd03, V128_LOAD16X4_U = 0xfd04, V128_STORE = 0xfd0b,
    V128_CONST = 0xfd0c, I8X16_SHUFFLE = 0xfd0d, V128_LOAD32_ZERO = 0xfd5c,
    V128_LOAD64_ZERO = 0xfd5d, V128_LOAD32_LANE = 0xfd56, V128_LOAD64_LANE = 0xfd57,
    I32X4_SPLAT = 0xfd11, F32X4_SPLAT = 0xfd13, F64X2_SPLAT = 0xfd14,
    I32X4_EXTRACT_LANE = 0xfd1b, I32X4_REPLACE_LANE = 0xfd1c, F32X4_EXTRACT_LANE = 0xfd1f,
    F32X4_REPLACE_LANE = 0xfd20, F64X2_EXTRACT_LANE = 0xfd21, F64X2_REPLACE_LANE = 0xfd22,

    I32X4_EQ = 0xfd37, I32X4_NE = 0xfd38, I32X4_LT_S = 0xfd39, I32X4_LT_U = 0xfd3a, I32X4_LE_S = 0xfd3d,
    F32X4_EQ = 0xfd41, F32X4_NE = 0xfd42, F32X4_LT = 0xfd43, F32X4_LE = 0xfd45,
    F64X2_EQ = 0xfd47, F64X2_NE = 0xfd48, F64X2_LT = 0xfd49, F64X2_LE = 0xfd4b,
    V128_NOT = 0xfd4d, V128_AND = 0xfd4e, V128_OR = 0xfd50, V128_XOR = 0xfd51,
    V128_BITSELECT = 0xfd52, V128_ANY_TRUE = 0xfd53,

    I32X4_ABS = 0xfda0, I32X4_NEG = 0xfda1, I32X4_BITMASK = 0xfda4, I32X4_SHL = 0xfdab, I32X4_SHR_S = 0xfdac,
    I32X4_SHR_U = 0xfdad, I32X4_ADD = 0xfdae, I32X4_SUB = 0xfdb1, I32X4_MUL = 0xfdb5, I32X4_MIN_S = 0xfdb6,
    I32X4_MAX_S = 0xfdb8,
    I64X2_EXTMUL_LOW_I32X4_U = 0xfdde, I64X2_EXTMUL_HIGH_I32X4_U = 0xfddf,
    F32X4_CEIL = 0xfd67, F32X4_FLOOR = 0xfd68, F32X4_TRUNC = 0xfd69, F32X4_ABS = 0xfde0, F32X4_NEG = 0xfde1,
    F32X4_SQRT = 0xfde3, F32X4_ADD = 0xfde4, F32X4_SUB = 0xfde5, F32X4_MUL = 0xfde6, F32X4_DIV = 0xfde7,
    F32X4_MIN = 0xfde8, F32X4_MAX = 0xfde9,
    F64X2_CEIL = 0xfd74, F64X2_FLOOR = 0xfd75, F64X2_TRUNC = 0xfd7a, F64X2_ABS = 0xfdec, F64X2_NEG = 0xfded,
    F64X2_SQRT = 0xfdef, F64X2_ADD = 0xfdf0, F64X2_SUB = 0xfdf1, F64X2_MUL = 0xfdf2, F64X2_DIV = 0xfdf3,
    F64X2_MIN = 0xfdf4, F64X2_MAX = 0xfdf5,

    I16X8_EXTEND_LOW_I8X16_S = 0xfd87, I16X8_EXTEND_LOW_I8X16_U = 0xfd89, I32X4_EXTEND_LOW_I16X8_S = 0xfda7,
    F32X4_DEMOTE_F64X2_ZERO = 0xfd5e, F64X2_PROMOTE_LOW_F32X4 = 0xfd5f,
    I32X4_TRUNC_SAT_F32X4_S = 0xfdf8, F32X4_CONVERT_I32X4_S = 0xfdfa, I32X4_TRUNC_SAT_F64X2_S_ZERO = 0xfdfc,
    F64X2_CONVERT_LOW_I32X4_S = 0xfdfe, F64X2_CONVERT_LOW_I32X4_U = 0xfdff
} wasm_opcode;
// clang-format on
