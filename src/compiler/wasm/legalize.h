/* The last pass before the emitter. It rewrites the operations that WebAssembly lacks in terms of those that
 * it has, and changes what two nodes mean:
 *
 *   - IR_LOAD is (predicate, address). That is a vector of addresses, or the first lane's with `steps[0]`
 * bytes from each lane to the next. `number` bytes are added to it.
 *   - IR_NUMBER of an array is its address. */
#pragma once

#include "compiler/ir/rewriter.h"
#include "compiler/wasm/emitter.h"

ir_program *legalize(workspace *space, const ir_program *program);

/* `depends` is of the old program. */
ir_node *address_load(ir_rewriter *self, const ir_node *old, const uint8_t *depends);

/* After this, an IR_WEAVE has four lanes and is piece `index` of the whole. A store whose components were
 * woven has the pieces as further operands, and those components undefined. */
ir_program *cut_into_pieces(workspace *space, const ir_program *program);
