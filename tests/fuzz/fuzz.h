/* A libFuzzer target defines `read_input`. It may fail with an error for the user, and in no other way. */
#ifndef KILN_TESTS_FUZZ_FUZZ_H
#define KILN_TESTS_FUZZ_FUZZ_H

#include "ir/job.h"

/* `source` is named by a path at which its bytes can also be opened. */
void read_input(Job *job, const Source *source);

#endif
