/* The libtcc back end. Its entry, load_through_tcc, is in backends/backend.h. */
#ifndef KILN_BACKENDS_TCC_TCC_H
#define KILN_BACKENDS_TCC_TCC_H

#include "backends/backend.h"

bool libtcc_is_available(void);

/* The routines that were compiled when kiln was built, sorted by name. The build generates these. */
enum { ROUTINE_NAME_BYTES = 48 };
extern const int prebuilt_count;
extern const char prebuilt_names[][ROUTINE_NAME_BYTES];
extern const Symbol prebuilt_addresses[];

#endif
