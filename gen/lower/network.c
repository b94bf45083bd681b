/* A route from one or two nodes is a shuffle. One from more is split by halves of its sources, and is
 * paired with a route from the same sources so that both share each half's result. That is the butterfly
 * of a transposition, found without knowing that it is one. */
#include "gen/lower/network.h"

#include <string.h>

static const double LOAD_COST = 0.6, BLEND_COST = 0.4;

static int group_lanes(Type type)
{
    return GROUP_BYTES / type_size(type);
}

/* Lane counts are powers of two, and these run too often for a division. */
static int quotient(int n, int power)
{
    return n >> __builtin_ctz((unsigned)power);
}

static int within(int n, int power)
{
    return n & (power - 1);
}

/* Moves whole groups and nothing within them. */
static bool moves_groups(int group, int lanes, const signed char *picks)
{
    for (int start = 0; start < lanes; start += group) {
        int from = -1;
        for (int lane = start; lane < MIN(lanes, start + group); lane++) {
            if (picks[lane] == ANY_LANE) continue;
            if (within(picks[lane], group) != within(lane, group) ||
                (from >= 0 && from != quotient(picks[lane], group)))
                return false;
            from = quotient(picks[lane], group);
        }
    }
    return true;
}

/* 0 if one input's lanes stay where they are, 1 if they stay in their groups, else 2. */
static int reach(int group, int lanes, int input_lanes, const signed char *picks, int input)
{
    int farthest = 0;
    for (int lane = 0; lane < lanes; lane++) {
        if (picks[lane] == ANY_LANE || quotient(picks[lane], input_lanes) != input) continue;
        int from = within(picks[lane], input_lanes);
        farthest = MAX(farthest, from == lane ? 0 : quotient(from, group) == quotient(lane, group) ? 1 : 2);
    }
    return farthest;
}

/* Each group takes its first half from one input and its second from the other, or interleaves them. */
static bool pairs_within_groups(int group, int lanes, int input_lanes, const signed char *picks)
{
    bool halves[2] = {true, true}, zips[4] = {true, true, true, true};
    for (int lane = 0; lane < lanes; lane++) {
        if (picks[lane] == ANY_LANE) continue;
        int input = quotient(picks[lane], input_lanes), from = within(picks[lane], group),
            at = within(lane, group);
        bool as_first_group = group == 2 || picks[at] == ANY_LANE || within(picks[at], group) == from;
        for (int first = 0; first < 2; first++) {
            halves[first] &= as_first_group && input == (at < group / 2 ? first : !first);
            for (int high = 0; high < 2; high++)
                zips[2 * first + high] &= input == (at + first) % 2 && from == high * group / 2 + at / 2;
        }
    }
    return halves[0] || halves[1] || zips[0] || zips[1] || zips[2] || zips[3];
}

double shuffle_cost(const Target *target, Type type, int lanes, int input_lanes, const signed char *picks,
                    bool from_memory)
{
    int group = group_lanes(type), only = ANY_LANE;
    bool two = false, repeats = true, joins = true, one_lane = true;
    for (int lane = 0; lane < lanes; lane++) {
        if (picks[lane] == ANY_LANE) continue;
        two |= picks[lane] >= input_lanes;
        repeats &= picks[lane] == within(lane, input_lanes);
        joins &= picks[lane] == lane;
        one_lane &= only == ANY_LANE || only == picks[lane];
        only = (unsigned char)picks[lane];
    }
    if (joins && !two) return 0;
    if (repeats && from_memory) return target->fma ? 0 : 1; /* broadcasting loads came with multiply-adds */
    if (joins && lanes > input_lanes) return from_memory && input_lanes >= group ? BLEND_COST : 1;
    if (one_lane && target->lane_operands) return 0;
    int first = reach(group, lanes, input_lanes, picks, 0),
        second = reach(group, lanes, input_lanes, picks, 1);
    if (first + second == 0) return BLEND_COST;
    if (target->any_shuffle || moves_groups(group, lanes, picks)) return 1;
    if (!two) return first;
    if (MAX(first, second) == 1 && pairs_within_groups(group, lanes, input_lanes, picks)) return 1;
    return first + second + BLEND_COST;
}

Network *network_start(Builder *b, Type type, Address base, int outputs)
{
    return CLONE(b->job, &((Network){b, type, base, .outputs = NEW_ARRAY(b->job, int, outputs)}), 1);
}

static double node_cost(const Network *network, const NetworkNode *node)
{
    if (node->x == NO_NODE)
        return node->value ? 0 : LOAD_COST + (node->active < node->lanes ? BLEND_COST : 0);
    const NetworkNode *x = &network->nodes.at[node->x],
                      *y = node->y == NO_NODE ? x : &network->nodes.at[node->y];
    return shuffle_cost(network->builder->function->target, network->type, node->lanes, x->lanes, node->picks,
                        y->x == NO_NODE && !y->value);
}

static int add(Network *network, const NetworkNode *node)
{
    _Static_assert(sizeof *node == 4 * sizeof(int) + MAX_LANES + 2 * sizeof(int64_t), "a key has no padding");
    Job *job = network->builder->job;
    int **known = (int **)map_slot(job, &network->known, node, sizeof *node);
    if (!*known) {
        *known = CLONE(job, &network->nodes.count, 1);
        network->cost += node_cost(network, node);
        PUSH(job, network->nodes, *node);
    }
    return **known;
}

int network_value(Network *network, Instr *value)
{
    return add(network, &(NetworkNode){value->lanes, NO_NODE, NO_NODE, .value = value});
}

int network_masked_load(Network *network, int lanes, int active, int64_t cell)
{
    return add(network, &(NetworkNode){lanes, NO_NODE, NO_NODE, .active = active, .cell = cell});
}

/* Repeats x, or x then y, to fill the lanes. */
static int join(Network *network, int lanes, int x, int y)
{
    NetworkNode node = {lanes, x, y};
    int period = network->nodes.at[x].lanes * (y == NO_NODE ? 1 : 2);
    for (int lane = 0; lane < lanes; lane++) node.picks[lane] = (signed char)within(lane, period);
    return add(network, &node);
}

int network_broadcast(Network *network, int lanes, int widest, int64_t cell)
{
    int wide = join(network, MAX(lanes, widest), network_masked_load(network, 1, 1, cell), NO_NODE);
    return lanes < widest ? join(network, lanes, wide, NO_NODE) : wide;
}

int network_load(Network *network, int lanes, int granule, const int64_t *windows)
{
    int count = lanes / granule, period = count;
    bool adjacent = true;
    for (int i = 1; i < count; i++) adjacent &= windows[i] == windows[i - 1] + granule;
    if (adjacent) return network_masked_load(network, lanes, lanes, windows[0]);
    while (period > 1 && memcmp(windows, windows + period / 2, (size_t)period / 2 * sizeof *windows) == 0)
        period /= 2;
    if (period < count)
        return join(network, lanes, network_load(network, period * granule, granule, windows), NO_NODE);
    int low = network_load(network, lanes / 2, granule, windows);
    return join(network, lanes, low, network_load(network, lanes / 2, granule, windows + count / 2));
}

typedef struct {
    int count, nodes[MAX_LANES];
} Sources;

static Sources sources_of(const Route *route)
{
    Sources sources = {0};
    for (int lane = 0, last = NO_NODE; lane < route->lanes; lane++) {
        int node = route->sources[lane] / MAX_LANES, at = sources.count;
        if (route->sources[lane] == NO_SOURCE || node == last) continue;
        last = node;
        while (at > 0 && sources.nodes[at - 1] > node) at--;
        if (at > 0 && sources.nodes[at - 1] == node) continue;
        for (int later = sources.count++; later > at; later--)
            sources.nodes[later] = sources.nodes[later - 1];
        sources.nodes[at] = node;
    }
    return sources;
}

static Route empty_route(int lanes)
{
    Route route = {lanes};
    for (int lane = 0; lane < MAX_LANES; lane++) route.sources[lane] = NO_SOURCE;
    return route;
}

/* For a route from one or two nodes. */
static int shuffle(Network *network, const Route *route)
{
    Sources from = sources_of(route);
    int wider =
        from.count > 1 && network->nodes.at[from.nodes[1]].lanes > network->nodes.at[from.nodes[0]].lanes;
    NetworkNode node = {route->lanes, from.nodes[wider], from.count > 1 ? from.nodes[!wider] : NO_NODE};
    int width = network->nodes.at[node.x].lanes;
    bool unchanged = from.count == 1 && width == route->lanes;
    for (int lane = 0; lane < route->lanes; lane++) {
        int source = route->sources[lane];
        node.picks[lane] =
            (signed char)(source == NO_SOURCE
                              ? ANY_LANE
                              : source % MAX_LANES + (source / MAX_LANES == node.x ? 0 : width));
        unchanged &= source == NO_SOURCE || node.picks[lane] == lane;
    }
    return unchanged ? node.x : add(network, &node);
}

/* For a route whose lanes stay where they are. */
static int blend(Network *network, Route route)
{
    for (Sources from = sources_of(&route); from.count > 2; from = sources_of(&route)) {
        Route pair = empty_route(route.lanes);
        for (int lane = 0; lane < route.lanes; lane++)
            if (route.sources[lane] / MAX_LANES <= from.nodes[1]) pair.sources[lane] = route.sources[lane];
        int node = shuffle(network, &pair);
        for (int lane = 0; lane < route.lanes; lane++)
            if (pair.sources[lane] != NO_SOURCE) route.sources[lane] = node * MAX_LANES + lane;
    }
    return shuffle(network, &route);
}

/* Works when no two wanted cells sit in the same lane, as when taking every third cell. */
static int blend_then_permute(Network *network, Route route)
{
    Route in_place = empty_route(route.lanes);
    for (int lane = 0; lane < route.lanes; lane++) {
        int source = route.sources[lane], at = source % MAX_LANES;
        if (source == NO_SOURCE) continue;
        if (at >= route.lanes || (in_place.sources[at] != NO_SOURCE && in_place.sources[at] != source))
            return NO_NODE;
        in_place.sources[at] = source;
    }
    int node = blend(network, in_place);
    for (int lane = 0; lane < route.lanes; lane++)
        if (route.sources[lane] != NO_SOURCE)
            route.sources[lane] = node * MAX_LANES + route.sources[lane] % MAX_LANES;
    return shuffle(network, &route);
}

/* The reverse: one permutation of each source serves every route in which its lanes do not collide. */
static int permute_then_blend(Network *network, Route route, const Route *routes, int count)
{
    Sources from = sources_of(&route);
    Route blended = route;
    for (int i = 0; i < from.count; i++) {
        Route placed = empty_route(route.lanes);
        for (const Route *other = routes; other < routes + count; other++)
            for (int lane = 0; lane < MIN(other->lanes, route.lanes); lane++)
                if (other->sources[lane] != NO_SOURCE && other->sources[lane] / MAX_LANES == from.nodes[i])
                    placed.sources[lane] = other->sources[lane];
        for (int lane = 0; lane < route.lanes; lane++)
            if (route.sources[lane] != NO_SOURCE && route.sources[lane] / MAX_LANES == from.nodes[i])
                placed.sources[lane] = route.sources[lane];
        int node = shuffle(network, &placed);
        for (int lane = 0; lane < route.lanes; lane++)
            if (route.sources[lane] != NO_SOURCE && route.sources[lane] == placed.sources[lane])
                blended.sources[lane] = node * MAX_LANES + lane;
    }
    return blend(network, blended);
}

/* Two routes' sources, sorted into a vector for each half of them. */
typedef struct {
    Route halves[2];
    Route rest[2]; /* the routes again, now from half * MAX_LANES + lane */
} Butterfly;

/* Packs each `unit` lanes of the routes into the same lanes of the halves, if they fit. */
static bool pack(Butterfly *fly, const Route *const pair[2], int middle, int unit)
{
    int lanes = pair[0]->lanes;
    fly->halves[0] = fly->halves[1] = fly->rest[0] = fly->rest[1] = empty_route(lanes);
    for (int start = 0; start < lanes; start += unit) {
        int next[2] = {start, start};
        for (int i = 0; i < 2 && pair[i]; i++)
            for (int lane = start; lane < start + unit; lane++) {
                int source = pair[i]->sources[lane], half = source / MAX_LANES >= middle;
                if (source == NO_SOURCE) continue;
                if (next[half] == start + unit) return false;
                fly->rest[i].sources[lane] = half * MAX_LANES + next[half];
                fly->halves[half].sources[next[half]++] = source;
            }
    }
    return true;
}

/* How many cells are already in the group where the halves want them, or -1 if the pair does not fit. */
static int try_pair(Butterfly *fly, const Route *const pair[2], int middle, int group)
{
    int lanes = pair[0]->lanes, settled = 0;
    if (!pack(fly, pair, middle, MIN(group, lanes)) && !pack(fly, pair, middle, lanes)) return -1;
    for (int half = 0; half < 2; half++)
        for (int lane = 0; lane < lanes; lane++)
            settled += fly->halves[half].sources[lane] != NO_SOURCE &&
                       quotient(fly->halves[half].sources[lane] % MAX_LANES, group) == quotient(lane, group);
    return settled;
}

typedef struct {
    Sources from;
    bool done;
    int halves; /* where its two halves are among the next level's routes */
    Route rest;
} Pending;

/* Splits route `i`, with the best partner among the later ones. */
static Butterfly split(const Network *network, const Route *routes, Pending *pending, int count, int i,
                       int *partner)
{
    enum { FARTHEST_PARTNER = 64 };
    const Sources *from = &pending[i].from;
    int first_half = 1, best_score = -1;
    while (2 * first_half < from->count) first_half *= 2;
    Butterfly best, fly;
    pack(&best, (const Route *const[]){&routes[i], NULL}, from->nodes[first_half], 1);
    for (int j = i + 1; j < MIN(count, i + FARTHEST_PARTNER) && best_score < 2 * routes[i].lanes; j++) {
        if (pending[j].done || routes[j].lanes != routes[i].lanes ||
            memcmp(&pending[j].from, from, sizeof *from) != 0)
            continue;
        int score = try_pair(&fly, (const Route *const[]){&routes[i], &routes[j]}, from->nodes[first_half],
                             group_lanes(network->type));
        if (score <= best_score) continue;
        best = fly;
        best_score = score;
        *partner = j;
    }
    return best;
}

/* A half with one source needs no shuffle of its own: the last one can read that source. */
static int finish(Network *network, Route rest, const Route *halves, const int *nodes)
{
    for (int lane = 0; lane < rest.lanes; lane++) {
        if (rest.sources[lane] == NO_SOURCE) continue;
        int half = rest.sources[lane] / MAX_LANES, at = rest.sources[lane] % MAX_LANES;
        rest.sources[lane] = nodes[half] == NO_NODE ? halves[half].sources[at] : nodes[half] * MAX_LANES + at;
    }
    return shuffle(network, &rest);
}

static void route_level(Network *network, const Route *routes, int count, bool inner, int *nodes)
{
    Job *job = network->builder->job;
    Pending *pending = NEW_ARRAY(job, Pending, count);
    LIST(Route) halves = {0};
    for (int i = 0; i < count; i++) {
        pending[i].from = sources_of(&routes[i]);
        pending[i].done = pending[i].from.count <= 2;
        if (pending[i].done)
            nodes[i] = inner && pending[i].from.count == 1 ? NO_NODE : shuffle(network, &routes[i]);
    }
    for (int i = 0; i < count; i++) {
        if (pending[i].done) continue;
        int pair[2] = {i, -1};
        Butterfly fly = split(network, routes, pending, count, i, &pair[1]);
        for (int n = 0; n < 2 && pair[n] >= 0; n++)
            pending[pair[n]] = (Pending){pending[i].from, true, halves.count, fly.rest[n]};
        PUSH(job, halves, fly.halves[0]);
        PUSH(job, halves, fly.halves[1]);
    }
    if (!halves.count) return;
    int *half_nodes = NEW_ARRAY(job, int, halves.count);
    route_level(network, halves.at, halves.count, true, half_nodes);
    for (int i = 0; i < count; i++)
        if (pending[i].from.count > 2)
            nodes[i] = finish(network, pending[i].rest, &halves.at[pending[i].halves],
                              &half_nodes[pending[i].halves]);
}

void network_route(Network *network, const Route *routes, int count, bool blending, int *nodes)
{
    if (!blending) route_level(network, routes, count, false, nodes);
    for (int i = 0; blending && i < count; i++) {
        nodes[i] = blend_then_permute(network, routes[i]);
        if (nodes[i] == NO_NODE) nodes[i] = permute_then_blend(network, routes[i], routes, count);
    }
}

static Instr *emit(Network *network, int number)
{
    NetworkNode *node = &network->nodes.at[number];
    if (node->value) return node->value;
    if (node->x == NO_NODE) {
        Address address = network->base;
        address.offset += node->cell;
        return node->value = build_load(network->builder, address, node->lanes, node->active);
    }
    Instr *x = emit(network, node->x), *y = node->y == NO_NODE ? NULL : emit(network, node->y);
    return node->value = build_shuffle(network->builder, x, y, node->lanes, node->picks);
}

Instr *network_output(Network *network, int output)
{
    return emit(network, network->outputs[output]);
}
