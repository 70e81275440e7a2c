/* Proves that a function of a convolution's sum and output channel is monotone in the sum. */
#ifndef PT_REQUANTIZE_STAIRCASE_PROOF_H
#define PT_REQUANTIZE_STAIRCASE_PROOF_H

#include "requantize/staircase.h"

typedef struct pt_prover pt_prover;

/* `rule` gives an integer, and loads only constants. */
pt_prover *pt_prover_create(pt_expr *rule);
void pt_prover_destroy(pt_prover *prover);

/* Given `first` and `last`, fills in all of `steps` but the thresholds. False if there is no proof.
 */
bool pt_prove_monotone(pt_prover *prover, int64_t channel, pt_steps *steps);

#endif
