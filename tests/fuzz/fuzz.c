#include "tests/fuzz/fuzz.h"
#include "ir/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    const uint8_t *bytes;
    size_t length;
    int file;
} Input;

static void run(Job *job, void *data)
{
    const Input *input = data;
    Text text = {job};
    put_bytes(&text, input->bytes, input->length);
    read_input(job,
               &(Source){formatted(job, "/proc/self/fd/%d", input->file), text_string(&text), text.length});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) /* NOLINT(readability-identifier-naming) */
{
    Input input = {bytes, length, memfd_create("input", 0)};
    if (write(input.file, bytes, length) != (ssize_t)length) abort();
    Job job = {0};
    if (!attempt(&job, run, &input) && strncmp(job_error(&job), "internal", strlen("internal")) == 0) {
        fprintf(stderr, "%s\n", job_error(&job));
        abort();
    }
    job_free(&job);
    close(input.file);
    return 0;
}
