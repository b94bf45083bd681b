/* The system's compiler and archiver: $CC and $AR, which may hold arguments, quoted as for a shell. */
#ifndef KILN_GEN_CLI_TOOLS_H
#define KILN_GEN_CLI_TOOLS_H

#include "gen/cli/staging.h"
#include "gen/front/front.h"

typedef LIST(Strings) Commands;

bool compiler_is_present(Job *job);
/* Each takes the arguments up to a NULL. The compiler also gets -fPIC, and -O2 unless $CC names a level. */
Strings compiler_command(Job *job, const char *argument, ...) __attribute__((sentinel));
Strings archiver_command(Job *job, const char *archive, const char *object);

/* Runs them side by side, and fails unless all succeed. An interrupt stops them. */
void run_commands(Staging *staging, Commands commands);
void run_command(Staging *staging, Strings command);

/* Puts a C source and its side file, if it has one, among the scratch files. Returns the source's path. */
const char *scratch_c_source(Staging *staging, const char *stem, const Text *source, const Text *data);

#endif
