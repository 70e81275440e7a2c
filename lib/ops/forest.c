/* Splits and leaves are numbered together, the splits first. Each tree of each sample holds such a
 * number, and takes steps until it is a leaf's. */
#include "ops/forest.h"

#include "support/arithmetic.h"

#include <math.h>

/* A large forest is taken in groves of about this many splits, each with its own tables. Its
 * numbers then fit 16 bits, and tables that lie in external flash pass through L2 one grove at a
 * time. */
enum { GROVE_SPLITS = 8192 };

/* A constant that is being filled in. */
typedef struct {
  pt_type type;
  pt_shape shape;
  void *data;
} forest_table;

static forest_table table_of(pt_context *ctx, pt_type type, pt_shape shape) {
  int64_t bytes = pt_checked_mul(ctx, pt_shape_count(shape), pt_type_bytes(type));
  return (forest_table){.type = type, .shape = shape, .data = PT_NEW_ARRAY(ctx, uint8_t, bytes)};
}

static forest_table table_below(pt_context *ctx, int64_t count, pt_shape shape) {
  return table_of(ctx, pt_type_holding(pt_integer_range(0, count - 1)), shape);
}

static void set_integer(forest_table table, int64_t index, int64_t value) {
  pt_scalar_write(table.type, table.data, index, (pt_scalar){.i = value});
}

static void set_real(forest_table table, int64_t index, double value) {
  pt_scalar_write(table.type, table.data, index, (pt_scalar){.f = value});
}

static pt_expr *look_up(forest_table table, pt_index index) {
  return pt_load(pt_constant(index.at[0]->graph, table.type, table.shape, table.data), index);
}

/* A column of truth values, which takes no flash if they are all the same. */
static pt_expr *look_up_flag(forest_table table, pt_expr *row) {
  const bool *flags = table.data;
  for (int64_t i = 1; i < table.shape.dims[0]; i++)
    if (flags[i] != flags[0])
      return look_up(table, PT_AT(row));
  return pt_integer(row->graph, PT_BOOL, flags[0]);
}

static void expect_below(pt_context *ctx, int64_t number, int64_t count, const char *what) {
  if (number < 0 || number >= count)
    pt_fail(ctx, "a tree names %s %" PRId64 ", but there are %" PRId64, what, number, count);
}

static int64_t number_of(pt_context *ctx, const pt_forest *forest, pt_tree_node node) {
  expect_below(ctx, node.index, node.is_leaf ? forest->leaf_count : forest->splits.count,
               node.is_leaf ? "leaf" : "node");
  return node.index + (node.is_leaf ? forest->splits.count : 0);
}

/* The most splits on any path. A split is visited once all that lead to it have been. */
static int64_t depth_of(pt_context *ctx, const pt_forest *forest) {
  int64_t count = forest->splits.count, all = count + forest->leaf_count, deepest = 0, known = 0;
  int64_t *waits = PT_NEW_ARRAY(ctx, int64_t, all), *above = PT_NEW_ARRAY(ctx, int64_t, all);
  int64_t *order = PT_NEW_ARRAY(ctx, int64_t, count);
  for (int64_t i = 0; i < count; i++) {
    waits[number_of(ctx, forest, forest->splits.items[i].passed)]++;
    waits[number_of(ctx, forest, forest->splits.items[i].failed)]++;
  }
  for (int64_t i = 0; i < count; i++)
    if (waits[i] == 0)
      order[known++] = i;
  for (int64_t i = 0; i < known; i++)
    for (int side = 0; side < 2; side++) {
      const pt_tree_split *split = &forest->splits.items[order[i]];
      int64_t child = number_of(ctx, forest, side ? split->passed : split->failed);
      above[child] = pt_max64(above[child], above[order[i]] + 1);
      deepest = pt_max64(deepest, above[child]);
      if (--waits[child] == 0 && child < count)
        order[known++] = child;
    }
  if (known < count)
    pt_fail(ctx, "the nodes of a tree form a cycle");
  return deepest;
}

/* The greatest number of the type that is at most the threshold, or below it. */
static double limit_for(pt_type type, double threshold, bool is_strict) {
  if (threshold == -INFINITY && is_strict)
    return NAN;
  if (type == PT_F64)
    return is_strict ? nextafter(threshold, -INFINITY) : threshold;
  float near = (float)threshold;
  return near > threshold || (is_strict && near == threshold) ? nextafterf(near, -INFINITY) : near;
}

/* The same split with one of two tests: at most, or equal. */
static pt_tree_split plain_split(pt_tree_split split, pt_type type) {
  pt_split_test test = split.test;
  bool is_equality = test == PT_SPLIT_EQUAL || test == PT_SPLIT_UNEQUAL;
  bool is_negated = test == PT_SPLIT_AT_LEAST || test == PT_SPLIT_ABOVE || test == PT_SPLIT_UNEQUAL;
  if (isnan(split.threshold) && !is_equality)
    is_negated = false;
  else if (!is_equality)
    split.threshold =
        limit_for(type, split.threshold, test == PT_SPLIT_BELOW || test == PT_SPLIT_AT_LEAST);
  else if (type == PT_F32 && (float)split.threshold != split.threshold)
    split.threshold = NAN;
  split.test = is_equality ? PT_SPLIT_EQUAL : PT_SPLIT_AT_MOST;
  if (is_negated) {
    pt_tree_node passed = split.passed;
    split.passed = split.failed;
    split.failed = passed;
    split.nan_passes = !split.nan_passes && test != PT_SPLIT_UNEQUAL;
  }
  return split;
}

/* The number that follows `split` for this sample. */
static pt_expr *next_node(pt_tensor *x, const pt_forest *forest, pt_expr *sample, pt_expr *split) {
  pt_context *ctx = x->graph->ctx;
  int64_t count = forest->splits.count;
  pt_shape column = PT_SHAPE(count);
  forest_table features = table_below(ctx, x->shape.dims[1], column);
  forest_table thresholds = table_of(ctx, x->type, column);
  forest_table equalities = table_of(ctx, PT_BOOL, column), nans = table_of(ctx, PT_BOOL, column);
  forest_table children = table_below(ctx, count + forest->leaf_count, PT_SHAPE(count, 2));
  for (int64_t i = 0; i < count; i++) {
    pt_tree_split plain = plain_split(forest->splits.items[i], x->type);
    expect_below(ctx, plain.feature, x->shape.dims[1], "feature");
    set_integer(features, i, plain.feature);
    set_real(thresholds, i, plain.threshold);
    set_integer(equalities, i, plain.test == PT_SPLIT_EQUAL);
    set_integer(nans, i, plain.nan_passes);
    set_integer(children, 2 * i, number_of(ctx, forest, plain.failed));
    set_integer(children, 2 * i + 1, number_of(ctx, forest, plain.passed));
  }
  pt_expr *value = pt_load(x, PT_AT(sample, look_up(features, PT_AT(split))));
  pt_expr *threshold = look_up(thresholds, PT_AT(split));
  pt_expr *passes =
      pt_select(look_up_flag(equalities, split), pt_eq(value, threshold), pt_le(value, threshold));
  passes = pt_or(passes, pt_and(look_up_flag(nans, split), pt_not(pt_eq(value, value))));
  return look_up(children, PT_AT(split, pt_cast(PT_INDEX, passes)));
}

/* A round that fails at its first step would end the update, so every tree starts with a split. */
static void split_bare_leaves(pt_context *ctx, pt_forest *forest) {
  for (int i = 0; i < forest->roots.count; i++) {
    pt_tree_node root = forest->roots.items[i];
    if (!root.is_leaf)
      continue;
    forest->roots.items[i] = (pt_tree_node){.index = forest->splits.count};
    PT_PUSH(ctx, forest->splits, {.passed = root, .failed = root});
  }
}

/* [samples, trees]: the number at which each walk ends. */
static pt_tensor *walk_trees(pt_tensor *x, const pt_forest *forest) {
  pt_graph *graph = x->graph;
  int64_t trees = forest->roots.count, splits = forest->splits.count;
  forest_table roots = table_below(graph->ctx, splits + forest->leaf_count, PT_SHAPE(trees));
  for (int64_t i = 0; i < trees; i++)
    set_integer(roots, i, number_of(graph->ctx, forest, forest->roots.items[i]));
  pt_shape shape = PT_SHAPE(x->shape.dims[0], trees);
  pt_tensor *starts =
      pt_compute(roots.type, shape, look_up(roots, PT_AT(pt_axis(graph, 1, trees))));

  pt_tensor *nodes = pt_tensor_create(graph, roots.type, shape);
  pt_shape domain = PT_SHAPE(shape.dims[0], trees, depth_of(graph->ctx, forest));
  pt_index step = pt_axes(graph, domain), tree = PT_AT(step.at[0], step.at[1]);
  pt_expr *node = pt_load(nodes, tree);
  pt_update walk = {.domain = domain,
                    .target = tree,
                    .condition = pt_with(PT_OP_LT, node, splits),
                    .ends_early = true};
  pt_update_tensor(nodes, starts, walk, next_node(x, forest, step.at[0], node));
  return nodes;
}

static bool is_summed(const pt_forest *forest) { return forest->counting <= PT_VOTES_SUM; }

/* Checks the votes, drops those that change nothing, and returns the most that any leaf has. */
static int64_t sift_votes(pt_context *ctx, pt_forest *forest) {
  int64_t *counts = PT_NEW_ARRAY(ctx, int64_t, forest->leaf_count), most = 1;
  int kept = 0;
  for (int i = 0; i < forest->votes.count; i++) {
    pt_vote vote = forest->votes.items[i];
    expect_below(ctx, vote.leaf, forest->leaf_count, "leaf");
    expect_below(ctx, vote.target, forest->target_count, "target");
    if (vote.weight == 0 && is_summed(forest))
      continue;
    forest->votes.items[kept++] = vote;
    most = pt_max64(most, ++counts[vote.leaf]);
  }
  forest->votes.count = kept;
  return most;
}

/* The votes lie leaf by leaf. Unless each leaf has one, a table says where a leaf's begin. */
typedef struct {
  pt_expr *target, *weight, *exists;
} leaf_vote;

static leaf_vote vote_of(const pt_forest *forest, pt_type type, pt_expr *leaf, pt_expr *which) {
  pt_graph *graph = leaf->graph;
  pt_context *ctx = graph->ctx;
  int64_t leaves = forest->leaf_count, count = forest->votes.count;
  int64_t *ends = PT_NEW_ARRAY(ctx, int64_t, leaves + 1);
  for (int i = 0; i < count; i++)
    ends[forest->votes.items[i].leaf + 1]++;
  bool is_one_each = pt_is_number(which, 0) && is_summed(forest);
  forest_table begins = table_below(ctx, pt_max64(count, leaves) + 1, PT_SHAPE(leaves + 1));
  for (int64_t i = 1; i <= leaves; i++) {
    ends[i] = is_one_each ? i : ends[i] + ends[i - 1];
    set_integer(begins, i, ends[i]);
  }
  pt_shape column = PT_SHAPE(pt_max64(ends[leaves], 1));
  forest_table targets = table_below(ctx, forest->target_count, column);
  forest_table weights = table_of(ctx, type, column);
  for (int i = 0; i < count; i++) {
    pt_vote vote = forest->votes.items[i];
    set_integer(targets, ends[vote.leaf], vote.target);
    set_real(weights, ends[vote.leaf]++, vote.weight);
  }
  pt_expr *row = leaf, *exists = NULL;
  if (!is_one_each) {
    row = pt_add(pt_cast(PT_INDEX, look_up(begins, PT_AT(leaf))), which);
    exists = pt_lt(row, pt_cast(PT_INDEX, look_up(begins, PT_AT(pt_with(PT_OP_ADD, leaf, 1)))));
  }
  return (leaf_vote){.target = look_up(targets, PT_AT(row)),
                     .weight = look_up(weights, PT_AT(row)),
                     .exists = exists};
}

static pt_expr *count_vote(const pt_forest *forest, pt_expr *score, pt_expr *weight) {
  if (is_summed(forest))
    return pt_add(score, weight);
  pt_expr *extreme =
      forest->counting == PT_VOTES_LEAST ? pt_min(score, weight) : pt_max(score, weight);
  return pt_select(pt_eq(score, score), extreme, weight);
}

static pt_tensor *add_votes(pt_tensor *before, pt_tensor *x, pt_forest *forest) {
  pt_graph *graph = x->graph;
  pt_tensor *ends = walk_trees(x, forest);
  pt_shape domain = PT_SHAPE(x->shape.dims[0], forest->roots.count, sift_votes(graph->ctx, forest));
  pt_index step = pt_axes(graph, domain);
  pt_expr *leaf =
      pt_with(PT_OP_SUB, pt_cast(PT_INDEX, pt_load(ends, PT_AT(step.at[0], step.at[1]))),
              forest->splits.count);
  leaf_vote vote = vote_of(forest, x->type, leaf, step.at[2]);
  pt_tensor *scores = pt_tensor_create(graph, x->type, before->shape);
  pt_update counting = {
      .domain = domain, .target = PT_AT(step.at[0], vote.target), .condition = vote.exists};
  pt_update_tensor(scores, before, counting,
                   count_vote(forest, pt_load(scores, counting.target), vote.weight));
  return scores;
}

typedef PT_LIST(pt_forest) grove_list;

typedef struct {
  bool is_placed;
  int grove;
  pt_tree_node node;
} node_place;

/* A forest that is being divided into groves, and where each of its nodes has gone. */
typedef struct {
  pt_context *ctx;
  const pt_forest *whole;
  grove_list groves;
  node_place *places;
  bool shares_nodes;
} division;

/* The node's name in the last grove. A split arrives there with the old names of its children. */
static pt_tree_node place_node(division *d, pt_tree_node node) {
  int last = d->groves.count - 1;
  pt_forest *grove = &d->groves.items[last];
  node_place *place = &d->places[number_of(d->ctx, d->whole, node)];
  if (!place->is_placed) {
    int64_t index = node.is_leaf ? grove->leaf_count++ : grove->splits.count;
    *place = (node_place){
        .is_placed = true, .grove = last, .node = {.is_leaf = node.is_leaf, .index = index}};
    if (!node.is_leaf)
      PT_PUSH(d->ctx, grove->splits, d->whole->splits.items[node.index]);
  }
  d->shares_nodes |= place->grove != last;
  return place->node;
}

static void place_tree(division *d, pt_tree_node root) {
  pt_forest *grove = &d->groves.items[d->groves.count - 1];
  int first = grove->splits.count;
  root = place_node(d, root);
  PT_PUSH(d->ctx, grove->roots, root);
  for (int i = first; i < grove->splits.count; i++) {
    pt_tree_split split = grove->splits.items[i];
    split.passed = place_node(d, split.passed);
    split.failed = place_node(d, split.failed);
    grove->splits.items[i] = split;
  }
}

/* Runs of whole trees. If two would share a node, the forest stays whole. */
static grove_list divide_forest(pt_context *ctx, const pt_forest *forest) {
  division d = {.ctx = ctx, .whole = forest};
  d.places = PT_NEW_ARRAY(ctx, node_place, forest->splits.count + forest->leaf_count);
  for (int i = 0; i < forest->roots.count; i++) {
    if (i == 0 || d.groves.items[d.groves.count - 1].splits.count >= GROVE_SPLITS)
      PT_PUSH(ctx, d.groves, {.target_count = forest->target_count, .counting = forest->counting});
    place_tree(&d, forest->roots.items[i]);
  }
  assert(d.groves.items);
  if (d.shares_nodes) {
    d.groves.items[0] = *forest;
    d.groves.count = 1;
    return d.groves;
  }
  for (int i = 0; i < forest->votes.count; i++) {
    pt_vote vote = forest->votes.items[i];
    node_place leaf =
        d.places[number_of(ctx, forest, (pt_tree_node){.is_leaf = true, .index = vote.leaf})];
    vote.leaf = leaf.node.index;
    if (leaf.is_placed)
      PT_PUSH(ctx, d.groves.items[leaf.grove].votes, vote);
  }
  return d.groves;
}

pt_tensor *pt_forest_scores(pt_tensor *x, pt_forest forest) {
  pt_graph *graph = x->graph;
  if (forest.roots.count == 0 || forest.target_count < 1)
    pt_fail(graph->ctx, "it needs at least one tree and one target");
  split_bare_leaves(graph->ctx, &forest);
  pt_shape shape = PT_SHAPE(x->shape.dims[0], forest.target_count);
  pt_expr *no_vote = pt_real(graph, x->type, is_summed(&forest) ? 0 : NAN);
  pt_tensor *scores = pt_compute(x->type, shape, no_vote);
  grove_list groves = divide_forest(graph->ctx, &forest);
  for (int i = 0; i < groves.count; i++)
    scores = add_votes(scores, x, &groves.items[i]);

  pt_expr *score = pt_element(scores);
  if (forest.counting == PT_VOTES_MEAN)
    score = pt_div(score, pt_like(score, forest.roots.count));
  else if (!is_summed(&forest))
    score = pt_select(pt_eq(score, score), score, pt_like(score, 0));
  return pt_compute(x->type, shape, score);
}
