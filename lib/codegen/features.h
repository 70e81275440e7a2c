/* What LLVM makes of a processor's name and features. It would skip those that it does not know. */
#ifndef PT_CODEGEN_FEATURES_H
#define PT_CODEGEN_FEATURES_H

#include "target/target.h"

/* False also where LLVM lacks the back end. */
bool pt_is_known_cpu(pt_context *ctx, const char *triple, const char *name);
bool pt_is_known_feature(pt_context *ctx, const char *triple, const char *name);

/* "+a,+b": all that the processor has, with what its name and its features imply. Fails on a name
 * or a feature that LLVM does not know. */
const char *pt_enabled_features(pt_context *ctx, const pt_processor *processor);

#endif
