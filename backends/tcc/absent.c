/* Stands in for the back end when kiln is built without libtcc. */
#include "backends/tcc/tcc.h"

bool libtcc_serves(const Target *target)
{
    (void)target;
    return false;
}

Loaded *load_through_tcc(Job *job, const Module *module)
{
    (void)module;
    fail(job, NOWHERE,
         "this kiln was built without libtcc: install libtcc-dev and rebuild with -DKILN_TCC=ON");
}
