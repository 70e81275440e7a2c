#include "compile/options.h"

#include "support/os.h"

#include <ctype.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Standard output may hold the object, or JSON. */
static void print_to_stderr(pt_context *ctx, const char *text) {
  (void)ctx;
  fputs(text, stderr);
}

pt_options pt_default_options(void) {
  return (pt_options){.passes.print = print_to_stderr,
                      .budgets = {.l1 = PT_DEFAULT_BUDGET,
                                  .l2 = PT_DEFAULT_BUDGET,
                                  .ram = PT_DEFAULT_BUDGET,
                                  .l3_ram = PT_DEFAULT_BUDGET,
                                  .l3_flash = PT_DEFAULT_BUDGET}};
}

/* To the planner, a limit of 0 would mean none. */
static void set_limit(const pt_argument *argument) {
  pt_set_bytes(argument);
  if (*(int64_t *)argument->field == 0)
    pt_reject(argument, "a size above 0");
}

static void set_optimization(const pt_argument *argument) {
  pt_options *options = argument->field;
  pt_optimization *optimization = &options->optimization;
  options->spends_flash = strcmp(argument->flag->name, "-O3") == 0;
  if (strcmp(argument->flag->name, "-O0") == 0)
    *optimization = PT_OPTIMIZE_NOTHING;
  else if (strcmp(argument->flag->name, "-Os") == 0)
    *optimization = PT_OPTIMIZE_SIZE;
  else
    *optimization = PT_OPTIMIZE_SPEED;
}

static void set_name(const pt_argument *argument) {
  const char *end = argument->text;
  while (isalnum((unsigned char)*end) || *end == '_')
    end++;
  if (*end || end == argument->text || isdigit((unsigned char)*argument->text))
    pt_reject(argument, "a C identifier");
  pt_set_text(argument);
}

/* 1x3x96x96, or as `inspect` and NumPy print one: [1,3,96,96], (1, 3, 96, 96). */
static void add_shape(const pt_argument *argument) {
  pt_shape_binding binding = {0};
  pt_shape *shape = &binding.shape;
  const char *text = pt_split_name(argument->ctx, argument->text, &binding.name);
  const char *ending = "";
  if (*text == '[' || *text == '(') {
    ending = *text == '[' ? "]" : ")";
    text++;
  }
  for (;;) {
    if (shape->rank == PT_MAX_RANK)
      pt_reject(argument, pt_format(argument->ctx, "at most %d dimensions", PT_MAX_RANK));
    bool is_size = *text != '-' && pt_take_integer(&text, &shape->dims[shape->rank]);
    shape->rank++;
    if (is_size && strcmp(text, ending) == 0)
      break;
    if (!is_size || !*text || !strchr("xX,", *text))
      pt_reject(argument, "a shape, such as image=1x3x96x96");
    text++;
    if (*text == ' ')
      text++;
  }
  PT_PUSH(argument->ctx, ((pt_import_options *)argument->field)->shapes, binding);
}

static void add_dim(const pt_argument *argument) {
  pt_dim_binding binding;
  const char *text = pt_split_name(argument->ctx, argument->text, &binding.name);
  if (!binding.name || *text == '-' || !pt_take_integer(&text, &binding.size) || *text)
    pt_reject(argument, "a name and a size, such as batch=1");
  PT_PUSH(argument->ctx, ((pt_import_options *)argument->field)->dims, binding);
}

static pt_text_list names_in(const pt_argument *argument) {
  pt_text_list names = {0};
  pt_add_names(&(pt_argument){
      .ctx = argument->ctx, .flag = argument->flag, .text = argument->text, .field = &names});
  return names;
}

static void add_outputs(const pt_argument *argument) {
  pt_text_list names = names_in(argument);
  if (names.count == 0)
    pt_reject(argument, "names of tensors, with commas between");
  for (int i = 0; i < names.count; i++)
    PT_PUSH(argument->ctx, ((pt_import_options *)argument->field)->outputs, names.items[i]);
}

static void add_state(const pt_argument *argument) {
  pt_import_options *options = argument->field;
  if (strcmp(argument->text, "none") == 0) {
    options->ignores_recorded_states = true;
    return;
  }
  pt_state_pair pair = {0};
  pair.output = pt_split_name(argument->ctx, argument->text, &pair.input);
  if (!pair.input || !*pair.input || !*pair.output)
    pt_reject(argument, "an input and an output, such as h=h_out");
  PT_PUSH(argument->ctx, options->states, pair);
}

static void add_stream(const pt_argument *argument) {
  pt_stream_option option = {0};
  const char *text = pt_split_name(argument->ctx, argument->text, &option.name);
  if (!pt_take_integer(&text, &option.axis) || *text)
    pt_reject(argument, "the number of an axis, such as 1 or audio=2");
  PT_PUSH(argument->ctx, ((pt_interface_options *)argument->field)->streams, option);
}

static pt_type type_named(const pt_argument *argument, const char *name) {
  for (pt_type type = 0; type < PT_INDEX; type++)
    if (strcasecmp(name, pt_type_spelling(type)) == 0 || strcasecmp(name, pt_type_name(type)) == 0)
      return type;
  if (strcasecmp(name, "float") == 0)
    return PT_F32;
  pt_reject(argument, "a type, such as uint8, int8, int16 or float32");
}

/* A number or a fraction: 0.5, 1/255. */
static double parse_scale(const pt_argument *argument, const char *text) {
  char *end;
  double scale = strtod(text, &end);
  if (*end == '/')
    scale /= strtod(end + 1, &end);
  if (*end || !(scale >= FLT_MIN && scale <= FLT_MAX))
    pt_reject(argument, "a scale above 0 that a float holds, such as 0.5 or 1/255");
  return scale;
}

static void add_type(const pt_argument *argument) {
  pt_context *ctx = argument->ctx;
  pt_type_option option = {0};
  char *rest = pt_format(ctx, "%s", pt_split_name(ctx, argument->text, &option.name));
  option.type = type_named(argument, pt_take_field(&rest, ":"));
  if (rest)
    option.scale = parse_scale(argument, pt_take_field(&rest, ":"));
  const char *zero = rest;
  if (zero &&
      (!pt_take_integer(&zero, &option.zero) || *zero || option.zero != (int32_t)option.zero))
    pt_reject(argument, "a whole number of 32 bits as the zero point");
  PT_PUSH(ctx, *(pt_type_option_list *)argument->field, option);
}

static void add_layout(const pt_argument *argument) {
  static const pt_layout layouts[] = {PT_LAYOUT_CHANNELS_FIRST, PT_LAYOUT_CHANNELS_LAST,
                                      PT_LAYOUT_UNKNOWN};
  pt_layout_option option = {.text = argument->text};
  int choice =
      pt_find_choice("nchw|nhwc|none", pt_split_name(argument->ctx, argument->text, &option.name));
  if (choice < 0)
    pt_reject(argument, "nchw, nhwc or none");
  option.layout = layouts[choice];
  PT_PUSH(argument->ctx, ((pt_interface_options *)argument->field)->model_layouts, option);
}

static void add_printed_passes(const pt_argument *argument) {
  pt_text_list names = names_in(argument);
  bool are_known = names.count > 0;
  for (int i = 0; i < names.count; i++) {
    uint32_t named = pt_passes_named(names.items[i]);
    are_known &= named != 0;
    *(uint32_t *)argument->field |= named;
  }
  if (!are_known)
    pt_reject(argument,
              pt_format(argument->ctx, "all, or a pass (%s)", pt_pass_names(argument->ctx)));
}

#define FIELD(name) offsetof(pt_options, name)

static const pt_flag machine_flags[] = {
    {"--target", "T", pt_set_text, FIELD(target), "the machine; `pantile targets` lists them"},
    {"--cores", "N", pt_set_count, FIELD(cores), "cluster cores to use"},
    {"--ram", "BYTES", set_limit, FIELD(budgets.ram), "most bytes of arena: 65536, 64K, 0x10000"},
    {"--flash", "BYTES", set_limit, FIELD(budgets.flash),
     "most bytes of code and constants, which are spent on speed; `quantize` picks 4-bit layers"},
    {"--l1", "BYTES", pt_set_bytes, FIELD(budgets.l1), "fast memory that tiles are copied into"},
    {"--l2", "BYTES", set_limit, FIELD(budgets.l2),
     "most bytes of code, constants, arena and state"},
    {"--l3-ram", "BYTES", pt_set_bytes, FIELD(budgets.l3_ram), "external RAM"},
    {"--l3-flash", "BYTES", pt_set_bytes, FIELD(budgets.l3_flash), "external flash"},
    {"--dma", "overlapped|blocking", pt_set_either, FIELD(blocking_dma),
     "whether copies run while the cores compute"},
    {"-O0", NULL, set_optimization, 0, "generic loops only"},
    {"-Os", NULL, set_optimization, 0, "small code"},
    {"-O2", NULL, set_optimization, 0, "fast code (the default)"},
    {"-O3", NULL, set_optimization, 0, "faster code, which may take several times the flash"},
    {"--optimize", "speed|ram", pt_set_either, FIELD(least_ram),
     "ram: the smallest arena, at some cost in time"},
};

static const pt_flag model_flags[] = {
    {"--name", "NAME", set_name, FIELD(name), "the prefix of the symbols; the file's name if none"},
    {"--signature", "NAME", pt_set_text, FIELD(import.signature),
     "which of a TFLite file's signatures; serving_default if none"},
    {"--shape", "[INPUT=]1x3x96x96", add_shape, FIELD(import), "bind an input's shape"},
    {"--dim", "NAME=N", add_dim, FIELD(import), "bind a named dimension"},
    {"--outputs", "TENSOR,...", add_outputs, FIELD(import), "make these tensors the outputs"},
    {"--state", "IN=OUT", add_state, FIELD(import),
     "this input and this output are one state; none ignores those that the file records"},
    {"--stream", "[INPUT=]AXIS", add_stream, FIELD(interface),
     "this axis is time: a run takes only the new frames of the window"},
    {"--input-type", "[NAME=]TYPE[:SCALE[:ZERO]]", add_type, FIELD(interface.input_types),
     "the input arrives as this type, and means (stored - ZERO) x SCALE"},
    {"--output-type", "[NAME=]TYPE[:SCALE[:ZERO]]", add_type, FIELD(interface.output_types),
     "the same for outputs; it drops a final dequantization"},
    {"--io", "arena|external", pt_set_either, FIELD(plan.external_io),
     "inputs and outputs lie in the arena, or in the caller's buffers"},
    {"--io-layout", "model|nhwc", pt_set_either, FIELD(interface.channels_last_io),
     "the layout of inputs and outputs"},
    {"--model-layout", "[NAME=]nchw|nhwc|none", add_layout, FIELD(interface),
     "the layout that an input or output has in the file, where no operator shows it"},
    {"--integer-only", NULL, pt_set_true, FIELD(integer_only), "refuse any float arithmetic"},
    {"--no-prune", NULL, pt_set_true, FIELD(passes.keep_zero_filters),
     "keep channels and taps that cannot change a result"},
    {"--all-nodes", NULL, pt_set_true, FIELD(passes.keep_all_nodes),
     "fuse nothing: each node is a layer"},
    {"--print-after", "PASS", add_printed_passes, FIELD(passes.print_after),
     "print the graph after that pass, or after `all`, to standard error"},
};

/* The name goes into assembly text as it is. */
static void set_section(const pt_argument *argument) {
  const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
  if (!*argument->text || argument->text[strspn(argument->text, letters)])
    pt_reject(argument, "a name of letters, digits, dots and underscores");
  pt_set_text(argument);
}

static void ignore(const pt_argument *argument) { (void)argument; }

static void set_float_abi(const pt_argument *argument) {
  *(const char **)argument->field =
      strcmp(argument->flag->name, "-msoft-float") == 0 ? "soft" : "hard";
}

/* The target's instruction set follows it or refuses it. */
static void add_switch(const pt_argument *argument) {
  pt_processor_flags *flags = argument->field;
  PT_PUSH(
      argument->ctx, flags->switches,
      pt_format(argument->ctx, "%s%s", argument->flag->name, argument->text ? argument->text : ""));
}

static const pt_flag toolchain_flags[] = {
    {"-mcpu", "CPU", pt_set_text, FIELD(processor.cpu),
     "as for clang; without --target, it picks one"},
    {"-march", "ARCH", pt_set_text, FIELD(processor.arch), "likewise"},
    {"-mfpu", "FPU", pt_set_text, FIELD(processor.fpu),
     "the floating-point unit, as for clang, or none"},
    {"-mfloat-abi", "ABI", pt_set_text, FIELD(processor.float_abi),
     "soft, softfp or hard; with -mcpu or -march alone, soft"},
    {"-msoft-float", NULL, set_float_abi, FIELD(processor.float_abi), "as -mfloat-abi=soft"},
    {"-mhard-float", NULL, set_float_abi, FIELD(processor.float_abi), "as -mfloat-abi=hard"},
    {"-mabi", "ABI", pt_set_text, FIELD(processor.abi), "the calling convention, as for clang"},
    {"-mtriple", "TRIPLE", pt_set_text, FIELD(processor.triple), "as clang's --target"},
    {"-mattr", "+A,-B", pt_set_text, FIELD(processor.features),
     "with -mtriple: LLVM's own features, in place of -march, -mfpu and -mfloat-abi"},
    {"-mthumb", NULL, add_switch, FIELD(processor), "Cortex-M code is Thumb in any case"},
    {"-mno-unaligned-access", NULL, add_switch, FIELD(processor),
     "make no unaligned access; also -mstrict-align"},
    {"-m", "<FLAG>", add_switch, FIELD(processor),
     "a C compiler's other flags, such as -mpure-code: each is followed or refused"},
    {"-ffixed-", "<REGISTER>", add_switch, FIELD(processor), "leave a register alone, such as r9"},
    {"-frwpi", NULL, add_switch, FIELD(processor), "on Cortex-M, as -ffixed-r9"},
    {"-fropi", NULL, add_switch, FIELD(processor), "is refused"},
    {"-fshort-enums", NULL, ignore, 0, "has no effect: a model's interface has no enum"},
    {"-fno-short-enums", NULL, ignore, 0, "likewise"},
    {"-fPIC", NULL, pt_set_true, FIELD(linkage.position_independent), "position-independent code"},
    {"-g", NULL, pt_set_true, FIELD(linkage.debug_info), "names and frames for a debugger"},
    {"--weights-section", "NAME", set_section, FIELD(weights_section),
     "the section for the weights"},
    {"--code-section", "NAME", set_section, FIELD(linkage.code_section),
     "the section for the kernels"},
};

const pt_flag_table pt_option_flags[] = {
    {"Machine", machine_flags, PT_COUNT(machine_flags)},
    {"Model", model_flags, PT_COUNT(model_flags)},
    {"Toolchain", toolchain_flags, PT_COUNT(toolchain_flags)},
};
