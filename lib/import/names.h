/* Names for the operators of models that come from TensorFlow.
 *
 * TensorFlow names a tensor after its layer, as in `model/dense_9/MatMul`. A model's last tensors
 * lose that name to the function around them, and are called `Identity` or
 * `StatefulPartitionedCall:0`. Their operators go by the name of their weights, if they have any.
 */
#ifndef PT_IMPORT_NAMES_H
#define PT_IMPORT_NAMES_H

#include <stdbool.h>
#include <string.h>

static inline bool pt_names_a_layer(const char *name) { return strchr(name, '/') != NULL; }

static inline bool pt_names_a_wrapper(const char *name) {
  return !pt_names_a_layer(name) &&
         (strstr(name, "Identity") == name || strstr(name, "PartitionedCall"));
}

#endif
