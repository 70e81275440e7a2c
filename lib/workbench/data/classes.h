/* The classes that an output picks, and how often they are the wanted ones. */
#ifndef PT_WORKBENCH_DATA_CLASSES_H
#define PT_WORKBENCH_DATA_CLASSES_H

#include "workbench/data/array.h"

typedef enum {
  PT_ANSWER_SCORES, /* a score for each class: the largest wins, and among equals the first */
  PT_ANSWER_SCORE,  /* one for class 1 against class 0: a probability, or else a logit */
  PT_ANSWER_CLASS,  /* the class itself, as ArgMax gives it */
} pt_answer_kind;

typedef struct {
  pt_answer_kind kind;
  int64_t count;       /* of answers in a run: more than 1 for a batch, or for each pixel */
  int64_t class_count; /* 0 if it is not known */
  int64_t stride;      /* between the scores of one answer */
} pt_answer_form;

/* Of an output in its declared shape. */
pt_answer_form pt_answer_form_of(const pt_terminal *output);

/* The class of each answer in a stack of such outputs, as real numbers. */
const int64_t *pt_pick_classes(pt_context *ctx, pt_array stack, pt_answer_form form);

typedef struct {
  int64_t wanted, picked, count;
} pt_confusion;

typedef PT_LIST(pt_confusion) pt_confusions;

/* Each pair that occurs, right ones too, the commonest first. */
pt_confusions pt_count_confusions(pt_context *ctx, const int64_t *wanted, const int64_t *picked,
                                  int64_t count);

#endif
