/* While a nest is being put together, a site says which cell of an array it needs at each of its points.
 * Sites are row-major positions, as in the graph: layouts are chosen later. */
#ifndef KILN_GEN_NESTS_SITE_H
#define KILN_GEN_NESTS_SITE_H

#include "ir/graph.h"

typedef struct Group Group;
typedef struct Site Site;

enum { NO_AXIS = -1 };

/* Axes are only ever appended, so older sites stay true: splitting an axis shortens it and appends the
 * outer part, whose steps are `factor` of its `parent`'s. */
typedef struct {
    int64_t extent, factor;
    int parent;
    bool folded;
    int lanes; /* the extent stays a multiple of this, or whole */
} SpaceAxis;

/* The points of a nest. */
typedef struct {
    Group *group;
    LIST(SpaceAxis) axes;
} Space;

typedef struct {
    Lookup lookup;
    const Site *at; /* where its index is read */
} SiteLookup;

struct Site {
    Space *space;
    bool in_term; /* it is needed at each point of the folded axes too */
    int64_t offset;
    int rank; /* the axes that the space had then */
    const int64_t *strides;
    LIST(SiteLookup) lookups;
};

/* Makes a space of the axes of `shape` that are in `axes`, and the site that walks it. */
const Site *site_open(Job *job, Shape shape, uint64_t axes);
/* Appends the fold's axes to the space, and gives the site of its operands. NULL if there is no room. */
const Site *site_of_terms(Job *job, const Site *site, const Node *fold);
/* From a site in a window of `shape` to one in the array beneath. It may split axes; NULL if even that
 * leaves it not affine. */
const Site *site_through(Job *job, const Site *site, Shape shape, Window window);
/* Whether each index into `shape` is affine, after splitting axes if that helps. Then any window is. */
bool site_aligns(Job *job, const Site *site, Shape shape);

/* Its terms are the space's axes, then the lookups. */
Position site_position(Job *job, const Site *site);
/* The axes from outermost to innermost, the folded ones last. */
void space_order(const Space *space, int *order);

int64_t site_points(const Site *site);
/* How many cells it names, if that is easy to tell and no run-time index picks them; else 0. */
int64_t site_cells(const Site *site);
/* Whether one nest may read and write there: no point reads a cell that another writes. */
bool site_may_overwrite(const Site *write, const Site *read);

#endif
