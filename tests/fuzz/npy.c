#include "gen/files/files.h"
#include "tests/fuzz/fuzz.h"

void read_input(Job *job, const Source *source)
{
    format_npy(job, read_npy(job, NOWHERE, source->name)); /* which touches every cell */
}
