# The compiler as WebAssembly. js/build.sh runs this from the root of the repository.
out := build/js
folders := $(addprefix src/compiler/,front ir passes lower library library/kernels targets wasm glsl wgsl)
# What runs kernels on a native device, or writes files.
native := %/run.c %/host_tasks.c %/interpreter.c %/package.c %/declarations.c
sources := $(filter-out $(native),$(wildcard $(folders:=/*.c))) $(wildcard js/compiler/*.c) \
	src/compiler/signature.c src/compiler/workspace.c src/core/arena.c src/core/dtype.c src/core/status.c
embedded := $(wildcard $(folders:=/*.js) $(folders:=/*.glsl) $(folders:=/*.wgsl))
objects := $(patsubst %,$(out)/objects/%.o,$(sources) $(embedded))

compiler := clang-19 --target=wasm32-wasi -mbulk-memory -mnontrapping-fptoint
flags := -std=gnu17 -Os -Iinclude -Isrc -D_GNU_SOURCE -ffp-contract=off -fno-math-errno \
	-Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers $(CFLAGS)

$(out)/compiler.wasm: $(objects)
	$(compiler) -mexec-model=reactor -nostartfiles -o $@ $^ \
		-Wl,--no-entry,--stack-first,-z,stack-size=2097152,--export=__stack_pointer,--export-table,--strip-all

$(out)/objects/%.c.o: %.c js/compiler/Makefile
	mkdir -p $(@D)
	$(compiler) $(flags) -MMD -MP -c -o $@ $<

# The text of NAME.EXT becomes `const char NAME_EXT[]`, as in cmake/sources.cmake.
$(out)/objects/%.o: %
	mkdir -p $(@D)
	printf 'const char $(subst .,_,$(<F))[] = {\n#embed "$<"\n, 0};' | $(compiler) -std=c23 -funsigned-char -xc -c -o $@ -

-include $(objects:.o=.d)
