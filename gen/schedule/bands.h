/* A fold as a band of rows at a time. That keeps its order, since each total resumes where it stopped. */
#ifndef KILN_GEN_SCHEDULE_BANDS_H
#define KILN_GEN_SCHEDULE_BANDS_H

#include "gen/schedule/transform.h"

/* What the parts of a huge array read in one turn each. */
enum { TURN_BYTES = 1024 };

bool can_resume(const Nest *nest);
/* Its data is the rows of a band, as an int64_t. There must be two bands or more. */
BlockMaker fold_in_bands;

#endif
