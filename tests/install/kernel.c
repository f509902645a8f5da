/* Runs a kernel on the CPU, which an installed library can do only if it finds its plugin. */
#include <ridge/ridge.h>
#include <stdio.h>

int main(void) {
    ridge_kernel *kernel = NULL;
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    call.output[0] = 4;
    float squares[4];
    if (ridge_kernel_create("function () { return this.thread.x ** 2 }", NULL, &kernel) ||
        ridge_kernel_run(NULL, kernel, &call, (void *[]){squares}, 1)) {
        puts(ridge_last_error());
        return 1;
    }
    ridge_kernel_destroy(kernel);
    return squares[3] != 9;
}
