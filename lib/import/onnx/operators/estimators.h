/* What the linear models, trees and support vector machines of ai.onnx.ml share. */
#ifndef PT_IMPORT_ONNX_OPERATORS_ESTIMATORS_H
#define PT_IMPORT_ONNX_OPERATORS_ESTIMATORS_H

#include "import/onnx/operator.h"

/* The numbers in the attribute NAME, or the doubles in NAME_as_tensor. NULL if there are none. */
pt_tensor *pt_onnx_optional_list(const pt_onnx_node *node, const char *name);
int64_t pt_onnx_length_of(const pt_onnx_node *node, const char *name);
/* The same list, which must have `count` entries. */
pt_tensor *pt_onnx_list_of(const pt_onnx_node *node, const char *name, int64_t count);
/* The same, for numbers that count or name something. It fails on floats. */
pt_tensor *pt_onnx_integers_of(const pt_onnx_node *node, const char *name, int64_t count);

/* Of scores. In the order of TreeEnsemble's numbers. */
typedef enum { PT_SCORES_AS_THEY_ARE, PT_SCORES_SOFTMAX, PT_SCORES_LOGISTIC } pt_post_transform;

pt_post_transform pt_onnx_post_transform(const pt_onnx_node *node);
pt_tensor *pt_onnx_transform_scores(pt_tensor *scores, pt_post_transform transform);
pt_tensor *pt_onnx_transform_regression(pt_tensor *scores, pt_post_transform transform);

/* The first input as [samples, features]. It fails if there are no features. */
pt_tensor *pt_onnx_samples(const pt_onnx_node *node);
/* [samples, targets], with an optional list of one number for each target added. */
pt_tensor *pt_onnx_add_to_scores(pt_tensor *scores, pt_tensor *terms, const char *what);

/* A classifier's labels are the integers in the attribute `name`, or else strings. */
int64_t pt_onnx_class_count(const pt_onnx_node *node, const char *name);
/* Sets the first output to the label of each sample's class. */
void pt_onnx_give_labels(pt_onnx_node *node, const char *name, pt_tensor *classes);

#endif
