/* The types and layouts in which the caller gives inputs and takes outputs.
 *
 * The pass changes nothing inside the model. It puts a conversion in front of an input or behind an
 * output, and later passes merge that with the model's own. Under --input-type int8:
 *
 *   f32 -> quantize -> conv    =>    i8 -> dequantize -> quantize -> conv    =>    i8 -> conv
 *
 * layouts.h and axes.h find which axis holds the channels, whole_inputs.h which floats hold
 * integers, and edges.h adds the nodes. states.h makes states of inputs and outputs. */
#ifndef PT_PASSES_INTERFACE_INTERFACE_H
#define PT_PASSES_INTERFACE_INTERFACE_H

#include "passes/interface/options.h"

/* Says what the inputs and outputs of a freshly imported graph are, without changing them. */
void pt_describe_terminals(pt_graph *graph, const pt_interface_options *options);

/* Puts conversions at the edges of a freshly imported graph, which later passes merge with the
 * model's own: for --input-type, --output-type and --io-layout. Fails on an untyped input. */
void pt_adapt_interface(pt_graph *graph, const pt_interface_options *options);

/* The same real numbers in another type. With no quantization, a tensor means what it holds. */
pt_tensor *pt_convert_real_values(pt_tensor *x, pt_quantization from, pt_type type,
                                  pt_quantization to);
bool pt_same_quantization(pt_quantization a, pt_quantization b);

/* For each input, whether it holds integers in floats, of a type that nothing states. */
const bool *pt_find_untyped_inputs(const pt_graph *graph, const pt_interface_options *options);
void pt_refuse_untyped_inputs(const pt_graph *graph, const pt_interface_options *options);

/* Whether it is a float that the file annotates with an integer type, as QONNX does. */
bool pt_is_annotated(const pt_terminal *input);

/* The option that applies to a terminal, or NULL. */
const pt_type_option *pt_option_for(pt_type_option_list options, const pt_terminal *terminal);

/* What gives one input this type: the value of --input-type, and the flag as a shell takes it. */
const char *pt_input_type_value(const pt_graph *graph, int index, pt_type type);
const char *pt_input_type_flag(const pt_graph *graph, int index, pt_type type);

#endif
