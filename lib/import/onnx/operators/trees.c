/* Decision trees, forests and boosted trees. Their nodes are spelled as parallel lists. */
#include "import/onnx/operators/estimators.h"

#include "import/onnx/model.h"
#include "interpret/interpret.h"
#include "ops/activation.h"
#include "ops/forest.h"
#include "ops/movement.h"
#include "ops/reduction.h"

#include <math.h>
#include <stdlib.h>

enum { MODE_MEMBER = PT_SPLIT_UNEQUAL + 1, MODE_LEAF };
static const char mode_names[] =
    "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ BRANCH_MEMBER LEAF";

/* The lists that every opset has. */
typedef struct {
  pt_tensor *features, *thresholds, *passed, *failed;
  pt_tensor *nan_passes; /* may be NULL */
} split_lists;

static split_lists read_split_lists(const pt_onnx_node *node, const char *thresholds,
                                    int64_t count) {
  const char *nans = "nodes_missing_value_tracks_true";
  return (split_lists){
      .features = pt_onnx_integers_of(node, "nodes_featureids", count),
      .thresholds = pt_onnx_list_of(node, thresholds, count),
      .passed = pt_onnx_integers_of(node, "nodes_truenodeids", count),
      .failed = pt_onnx_integers_of(node, "nodes_falsenodeids", count),
      .nan_passes = pt_onnx_length_of(node, nans) ? pt_onnx_list_of(node, nans, count) : NULL};
}

static pt_tree_split split_at(const split_lists *lists, int64_t i, int64_t mode) {
  return (pt_tree_split){.test = (pt_split_test)mode,
                         .feature = pt_data_integer(lists->features, i),
                         .threshold = pt_data_real(lists->thresholds, i),
                         .nan_passes =
                             lists->nan_passes && pt_data_integer(lists->nan_passes, i) != 0};
}

/* Before opset 5, a node is known by its tree and its number there. */
typedef struct {
  int64_t tree, number;
  pt_tree_node node;
} named_node;

typedef struct {
  pt_context *ctx;
  named_node *sorted;
  int64_t count;
} node_names;

static int compare_names(const void *first, const void *second) {
  const named_node *a = first, *b = second;
  if (a->tree != b->tree)
    return a->tree < b->tree ? -1 : 1;
  return (a->number > b->number) - (a->number < b->number);
}

static pt_tree_node node_named(const node_names *names, int64_t tree, int64_t number) {
  named_node key = {.tree = tree, .number = number};
  const named_node *found =
      bsearch(&key, names->sorted, (size_t)names->count, sizeof key, compare_names);
  if (!found)
    pt_fail(names->ctx, "tree %" PRId64 " has no node %" PRId64, tree, number);
  return found->node;
}

static int mode_at(const pt_onnx_node *node, const Onnx__Attribute *modes, int64_t i) {
  int mode = pt_onnx_find_word(mode_names, modes->texts[i]);
  if (mode < 0 || mode == MODE_MEMBER)
    pt_fail(node->ctx, "'%s' is no mode of a tree's node", modes->texts[i]);
  return mode;
}

/* Counts the leaves, and takes each tree's first node as its root. */
static node_names name_nodes(const pt_onnx_node *node, const Onnx__Attribute *modes,
                             pt_forest *forest) {
  int64_t count = (int64_t)modes->n_texts, splits = 0, tree_count = 1;
  pt_tensor *trees = pt_onnx_integers_of(node, "nodes_treeids", count);
  pt_tensor *numbers = pt_onnx_integers_of(node, "nodes_nodeids", count);
  named_node *all = PT_NEW_ARRAY(node->ctx, named_node, count);
  for (int64_t i = 0; i < count; i++) {
    bool is_leaf = mode_at(node, modes, i) == MODE_LEAF;
    int64_t index = is_leaf ? forest->leaf_count++ : splits++;
    all[i] = (named_node){.tree = pt_data_integer(trees, i),
                          .number = pt_data_integer(numbers, i),
                          .node = {.is_leaf = is_leaf, .index = index}};
    if (i == 0 || all[i].tree != all[i - 1].tree)
      PT_PUSH(node->ctx, forest->roots, all[i].node);
  }
  qsort(all, (size_t)count, sizeof *all, compare_names);
  for (int64_t i = 1; i < count; i++) {
    if (compare_names(&all[i - 1], &all[i]) == 0)
      pt_fail(node->ctx, "tree %" PRId64 " has node %" PRId64 " twice", all[i].tree, all[i].number);
    if (all[i - 1].tree != all[i].tree)
      tree_count++;
  }
  if (tree_count != forest->roots.count)
    pt_fail(node->ctx, "the nodes of each tree must stand together");
  return (node_names){.ctx = node->ctx, .sorted = all, .count = count};
}

/* `voter` starts the names of the votes' lists. */
static void read_named_votes(const pt_onnx_node *node, const char *voter, const node_names *names,
                             pt_forest *forest) {
  pt_context *ctx = node->ctx;
  int64_t count = pt_onnx_length_of(node, pt_format(ctx, "%s_ids", voter));
  pt_tensor *targets = pt_onnx_integers_of(node, pt_format(ctx, "%s_ids", voter), count);
  pt_tensor *trees = pt_onnx_integers_of(node, pt_format(ctx, "%s_treeids", voter), count);
  pt_tensor *numbers = pt_onnx_integers_of(node, pt_format(ctx, "%s_nodeids", voter), count);
  pt_tensor *weights = pt_onnx_list_of(node, pt_format(ctx, "%s_weights", voter), count);
  for (int64_t i = 0; i < count; i++) {
    pt_tree_node leaf = node_named(names, pt_data_integer(trees, i), pt_data_integer(numbers, i));
    /* Old converters also gave weights to splits, where no walk ends. */
    if (leaf.is_leaf)
      PT_PUSH(ctx, forest->votes,
              {.leaf = leaf.index,
               .target = pt_data_integer(targets, i),
               .weight = pt_data_real(weights, i)});
  }
}

static pt_forest read_named_forest(const pt_onnx_node *node, const char *voter) {
  const Onnx__Attribute *modes = pt_onnx_attribute(node, "nodes_modes");
  if (!modes || modes->n_texts == 0)
    pt_fail(node->ctx, "attribute 'nodes_modes' must list the nodes");
  pt_forest forest = {.counting = PT_VOTES_SUM};
  node_names names = name_nodes(node, modes, &forest);
  split_lists lists = read_split_lists(node, "nodes_values", names.count);
  pt_tensor *trees = pt_onnx_integers_of(node, "nodes_treeids", names.count);
  for (int64_t i = 0; i < names.count; i++) {
    int mode = mode_at(node, modes, i);
    if (mode == MODE_LEAF)
      continue;
    pt_tree_split split = split_at(&lists, i, mode);
    split.passed = node_named(&names, pt_data_integer(trees, i), pt_data_integer(lists.passed, i));
    split.failed = node_named(&names, pt_data_integer(trees, i), pt_data_integer(lists.failed, i));
    PT_PUSH(node->ctx, forest.splits, split);
  }
  read_named_votes(node, voter, &names, &forest);
  return forest;
}

static pt_tensor *scores_of(const pt_onnx_node *node, pt_forest forest) {
  pt_tensor *x = pt_onnx_samples(node);
  pt_tensor *scores = pt_forest_scores(x->type == PT_F64 ? x : pt_convert(x, PT_F32), forest);
  return pt_onnx_add_to_scores(scores, pt_onnx_optional_list(node, "base_values"), "base_values");
}

static void import_tree_regressor(pt_onnx_node *node) {
  static const pt_vote_count countings[] = {PT_VOTES_SUM, PT_VOTES_MEAN, PT_VOTES_LEAST,
                                            PT_VOTES_GREATEST};
  pt_forest forest = read_named_forest(node, "target");
  forest.target_count = pt_onnx_required_int(node, "n_targets");
  forest.counting = countings[pt_onnx_choice(node, "aggregate_function", "SUM AVERAGE MIN MAX")];
  pt_tensor *scores = pt_convert(scores_of(node, forest), PT_F32);
  pt_onnx_output(node, 0, pt_onnx_transform_regression(scores, pt_onnx_post_transform(node)));
}

/* Converters give two classes one score, the second's, and file it under the first. It is a
 * probability if no weight is negative, and else a margin. */
static void classify_by_one_score(pt_onnx_node *node, pt_forest forest) {
  pt_post_transform transform = pt_onnx_post_transform(node);
  bool is_margin = false;
  for (int i = 0; i < forest.votes.count; i++)
    is_margin |= forest.votes.items[i].weight < 0;
  if (transform == PT_SCORES_SOFTMAX || (transform == PT_SCORES_LOGISTIC && !is_margin) ||
      pt_onnx_length_of(node, "base_values") > 1)
    pt_fail(node->ctx, "it has one score for two classes, and ONNX and ONNX Runtime disagree on "
                       "what its post_transform or base_values make of that; export it as a "
                       "regressor");
  forest.target_count = 1;
  pt_tensor *scores = scores_of(node, forest);
  pt_expr *second = pt_element(scores);
  pt_expr *is_second = pt_lt(pt_like(second, is_margin ? 0 : 0.5), second);
  pt_onnx_give_labels(node, "classlabels_int64s", pt_compute(PT_I32, scores->shape, is_second));

  pt_shape shape = PT_SHAPE(scores->shape.dims[0], 2);
  pt_expr *score = pt_select(pt_with(PT_OP_EQ, pt_axis(node->graph, 1, 2), 1), second,
                             is_margin ? pt_neg(second) : pt_one_minus(second));
  pt_onnx_output(node, 1, pt_onnx_transform_scores(pt_compute(PT_F32, shape, score), transform));
}

static void import_tree_classifier(pt_onnx_node *node) {
  pt_forest forest = read_named_forest(node, "class");
  forest.target_count = pt_onnx_class_count(node, "classlabels_int64s");
  bool has_one_score = forest.target_count == 2;
  for (int i = 0; i < forest.votes.count; i++)
    has_one_score &= forest.votes.items[i].target == 0;
  if (has_one_score) {
    classify_by_one_score(node, forest);
    return;
  }
  if (forest.target_count == 2 && pt_onnx_length_of(node, "base_values") > 0)
    pt_fail(node->ctx, "ONNX and ONNX Runtime disagree on the base_values of two classes with a "
                       "score each; export it as a regressor");
  pt_tensor *scores = scores_of(node, forest);
  pt_onnx_give_labels(node, "classlabels_int64s",
                      pt_arg_extreme(scores, PT_OP_REDUCE_MAX, 1, false, PT_I32));
  pt_onnx_output(
      node, 1, pt_onnx_transform_scores(pt_convert(scores, PT_F32), pt_onnx_post_transform(node)));
}

/* Makes split `index` a chain of tests for equality, with the members from `*next` to a NaN. */
static void spell_out_members(const pt_onnx_node *node, pt_forest *forest, int index,
                              int64_t *next) {
  pt_tensor *members = pt_onnx_optional_list(node, "membership_values");
  pt_tree_split link = forest->splits.items[index];
  link.test = PT_SPLIT_EQUAL;
  for (;;) {
    if (!members || *next == pt_tensor_count(members))
      pt_fail(node->ctx, "each set in 'membership_values' must end with a NaN");
    link.threshold = pt_data_real(members, (*next)++);
    if (isnan(link.threshold))
      break;
    PT_PUSH(node->ctx, forest->splits, link);
    link.failed = (pt_tree_node){.index = forest->splits.count - 1};
  }
  forest->splits.items[index] = link;
}

static int64_t number_up_to(const pt_onnx_node *node, const char *what, int64_t number,
                            int64_t most) {
  if (number < 0 || number > most)
    pt_fail(node->ctx, "%s %" PRId64 " is not supported; the choices are 0 to %" PRId64, what,
            number, most);
  return number;
}

/* The forest checks its nodes too, but by then the chains of members have added splits. */
static pt_tree_node numbered_node(const pt_onnx_node *node, bool is_leaf, int64_t index,
                                  int64_t splits) {
  if (!is_leaf && (index < 0 || index >= splits))
    pt_fail(node->ctx, "a tree names node %" PRId64 ", but there are %" PRId64, index, splits);
  return (pt_tree_node){.is_leaf = is_leaf, .index = index};
}

static void read_numbered_splits(const pt_onnx_node *node, pt_forest *forest) {
  int64_t count = pt_onnx_length_of(node, "nodes_modes"), next_member = 0;
  split_lists lists = read_split_lists(node, "nodes_splits", count);
  pt_tensor *modes = pt_onnx_integers_of(node, "nodes_modes", count);
  pt_tensor *passed_leaves = pt_onnx_integers_of(node, "nodes_trueleafs", count);
  pt_tensor *failed_leaves = pt_onnx_integers_of(node, "nodes_falseleafs", count);
  for (int64_t i = 0; i < count; i++) {
    pt_tree_split split =
        split_at(&lists, i, number_up_to(node, "mode", pt_data_integer(modes, i), MODE_MEMBER));
    split.passed = numbered_node(node, pt_data_integer(passed_leaves, i) != 0,
                                 pt_data_integer(lists.passed, i), count);
    split.failed = numbered_node(node, pt_data_integer(failed_leaves, i) != 0,
                                 pt_data_integer(lists.failed, i), count);
    PT_PUSH(node->ctx, forest->splits, split);
  }
  for (int i = 0; i < count; i++)
    if (pt_data_integer(modes, i) == MODE_MEMBER)
      spell_out_members(node, forest, i, &next_member);
  pt_onnx_list roots = pt_onnx_ints(node, "tree_roots");
  for (int i = 0; i < roots.count; i++)
    PT_PUSH(node->ctx, forest->roots, numbered_node(node, false, roots.items[i], count));
}

static void import_tree_ensemble(pt_onnx_node *node) {
  int64_t counting = pt_onnx_int(node, "aggregate_function", PT_VOTES_SUM);
  pt_forest forest = {.leaf_count = pt_onnx_length_of(node, "leaf_targetids"),
                      .target_count = pt_onnx_required_int(node, "n_targets"),
                      .counting = (pt_vote_count)number_up_to(node, "aggregate_function", counting,
                                                              PT_VOTES_GREATEST)};
  read_numbered_splits(node, &forest);
  pt_tensor *targets = pt_onnx_integers_of(node, "leaf_targetids", forest.leaf_count);
  pt_tensor *weights = pt_onnx_list_of(node, "leaf_weights", forest.leaf_count);
  for (int64_t i = 0; i < forest.leaf_count; i++)
    PT_PUSH(node->ctx, forest.votes,
            {.leaf = i, .target = pt_data_integer(targets, i), .weight = pt_data_real(weights, i)});
  int64_t transform = number_up_to(node, "post_transform", pt_onnx_int(node, "post_transform", 0),
                                   PT_SCORES_LOGISTIC);
  pt_onnx_expect_floats(pt_onnx_input(node, 0));
  pt_tensor *scores =
      pt_onnx_transform_regression(scores_of(node, forest), (pt_post_transform)transform);
  pt_onnx_output(node, 0, pt_convert(scores, pt_onnx_input(node, 0)->type));
}

#define NODES                                                                                      \
  "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "            \
  "nodes_modes nodes_truenodeids post_transform "
#define NAMED_NODES                                                                                \
  NODES "base_values base_values_as_tensor nodes_hitrates_as_tensor nodes_nodeids nodes_treeids "  \
        "nodes_values nodes_values_as_tensor "

static const pt_onnx_operator operators[] = {
    {"TreeEnsemble", import_tree_ensemble, 1,
     NODES "aggregate_function leaf_targetids leaf_weights membership_values n_targets "
           "nodes_falseleafs nodes_splits nodes_trueleafs tree_roots",
     0},
    {"TreeEnsembleClassifier", import_tree_classifier, 1,
     NAMED_NODES "class_ids class_nodeids class_treeids class_weights class_weights_as_tensor "
                 "classlabels_int64s classlabels_strings",
     0},
    {"TreeEnsembleRegressor", import_tree_regressor, 1,
     NAMED_NODES "aggregate_function n_targets target_ids target_nodeids target_treeids "
                 "target_weights target_weights_as_tensor",
     0},
};

PT_ONNX_FAMILY(pt_onnx_trees, "scikit-learn's trees", "ai.onnx.ml", operators);
