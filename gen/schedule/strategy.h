/* A strategy rewrites a nest as steps that suit the caches better, or declines. Whichever offer costs
 * least, once its own nests are scheduled, wins. The nest as it stands always competes. */
#ifndef KILN_GEN_SCHEDULE_STRATEGY_H
#define KILN_GEN_SCHEDULE_STRATEGY_H

#include "gen/schedule/schedule.h"

/* The loop that a nest is in. */
typedef struct {
    const Counter *counter;
    Map written;  /* the buffers that its passes write */
    Steps before; /* work that was moved out of it */
} Surroundings;

typedef struct {
    Steps steps;
    Steps before;  /* may run once, before the surrounding loop */
    bool certain;  /* the plain nest is not to compete */
    double unseen; /* the share of its time that it saves in ways which the cost model does not see */
} Offer;

/* About the most that suiting memory and its prefetchers saves. */
static const double STREAMING_SAVES = 0.5;

typedef LIST(Offer) Offers;

/* `around` may be NULL. */
typedef void Strategy(Job *job, const Target *target, const Nest *nest, const Surroundings *around,
                      Offers *offers);

Strategy offer_repacked_product;    /* copies an operand into the order in which tiles read it */
Strategy offer_streamed_fold;       /* folds a few rows at a time, so that each is read from end to end */
Strategy offer_fold_in_parts;       /* reads a huge array in several distant places at once */
Strategy offer_banded_product;      /* the same, so that rows stay in cache until every tile has had them */
Strategy offer_blocked_permutation; /* moves a box of cells at a time, long in both arrays */

#endif
