#include "cli/printing.h"

#include "cli/command.h"

#include <sys/ioctl.h>
#include <unistd.h>

page standard_page(report_format format) {
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    text_style style = wants_colour(STDOUT_FILENO) ? STYLE_COLOUR : STYLE_PLAIN;
    return (page){stdout, format == FORMAT_MARKDOWN ? STYLE_MARKDOWN : style, window.ws_col};
}

ridge_status save_text(output_file *file, char *text) {
    ridge_status status = output_write(file, text, (int64_t)strlen(text));
    free(text);
    return status == RIDGE_OK ? output_commit(file) : status;
}
