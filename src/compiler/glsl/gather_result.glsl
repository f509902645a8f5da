/* Takes one result out of a kernel's cells, and lays it out as it lies in memory: a word of it in each texel. */
precision highp int;
precision highp usampler2D;

uniform usampler2D texture0;
uniform uvec2 numbers[3];
#define CELL_WORDS int(numbers[0].x)
#define TEXEL_WORDS int(numbers[0].y)
#define FIRST_WORD int(numbers[1].x) /* In a cell, of this result. */
#define RESULT_WORDS int(numbers[1].y)
#define WIDTH int(numbers[2].x)
#define ELEMENT_BITS int(numbers[2].y) /* What is kept of each word. */

out uint result;

uint word_of_result(int index) {
    int word = index / RESULT_WORDS * CELL_WORDS + FIRST_WORD + index % RESULT_WORDS;
    int texel = word / TEXEL_WORDS;
    ivec2 size = textureSize(texture0, 0);
    return texelFetch(texture0, ivec2(texel % size.x, min(texel / size.x, size.y - 1)), 0)[word % TEXEL_WORDS];
}

void main() {
    int index = (int(gl_FragCoord.y) * WIDTH + int(gl_FragCoord.x)) * (32 / ELEMENT_BITS);
    result = 0u;
    for (int bit = 0; bit < 32; bit += ELEMENT_BITS) {
        result |= (word_of_result(index++) & ~0u >> (32 - ELEMENT_BITS)) << bit;
    }
}
