/* Compares a model's outputs with those of the float original, part by part.
 *
 * One figure for a whole output would hide a part with small values, such as a detector's scores
 * beside its boxes. So each tensor that was joined into an output is a part of its own, and so are
 * those channels of a last layer that are far weaker than the rest. */
#ifndef PT_QUANTIZE_JUDGE_H
#define PT_QUANTIZE_JUDGE_H

#include "quantize/quantizer.h"

/* Sets q->judged. `traits` go by a tensor's id. */
void pt_choose_judged(pt_quantizer *q, const pt_tensor_traits *traits);
pt_judge_of_outputs *pt_judge_create(const pt_quantizer *q);
/* The first of the outputs are the float model's values of q->judged. */
void pt_keep_answers(pt_judge_of_outputs *judge, int sample, pt_array_list outputs);
/* Likewise, from the outputs that have the names of judged tensors. */
void pt_replace_answers(pt_judge_of_outputs *judge, int sample, pt_array_list outputs);
/* Once all answers are kept. */
void pt_divide_outputs(pt_judge_of_outputs *judge);
int pt_part_count(const pt_judge_of_outputs *judge);

/* Trials on about that many samples, spread over all. The frames of a sequence cannot be spread. */
pt_trials pt_spread_trials(const pt_quantizer *q, const char *subject, double sample_count);

/* Runs the trials, whose `take` and `user` it fills in. For each trial, and in it for each part,
 * gives the noise as a share of the signal. With `from_first`, the later trials are compared with
 * the first one and not with the float model. The caller frees the result. */
double *pt_measure_noise(pt_judge_of_outputs *judge, pt_trials trials, bool from_first);

/* From the noise of one trial on all samples. The worst part comes first. */
pt_output_scores pt_score_outputs(const pt_judge_of_outputs *judge, const double *noise);
double pt_overall_sqnr(const pt_judge_of_outputs *judge, const double *noise);

#endif
