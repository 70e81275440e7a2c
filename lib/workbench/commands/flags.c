#include "workbench/commands/command.h"

pt_settings pt_default_settings(void) {
  return (pt_settings){.repeat = 1,
                       .tolerance = PT_NO_TOLERANCE,
                       .min_sqnr_db = PT_UNSET,
                       .quantize = {.flash_bytes = PT_UNSET},
                       .media = {.sample_rate = 16000, .lead_samples = PT_UNSET}};
}

static const pt_flag general_flags[] = {
    {"--json", NULL, pt_set_true, PT_SETTING(json), "print one JSON object and nothing else"},
};

static const pt_flag constant_flags[] = {
    {"--const", "NAME=FILE", pt_add_text, PT_SETTING(constants),
     "bind an input to the tensor in a .npy or .pb file"},
};

static const pt_flag input_flags[] = {
    {"--input", "[NAME=]FILE...", pt_add_text, PT_SETTING(inputs),
     ".npy, .pb, raw .bin, PNG, JPEG or WAV, by name or position; random if none"},
    {"--seed", "N", pt_set_whole, PT_SETTING(seed), "for random inputs"},
    PT_DATA_LAYOUT_FLAG,
    PT_FLOAT_DATA_FLAG,
};

static const pt_flag execution_flags[] = {
    {"--simulator", "NAME", pt_set_text, PT_SETTING(simulator),
     "one of those that `pantile targets` lists"},
    {"--repeat", "N", pt_set_count, PT_SETTING(repeat), "run N times, and fail unless all agree"},
    PT_TIMEOUT_FLAG,
    {"--keep", "FOLDER", pt_set_text, PT_SETTING(keep_folder),
     "leave the linked program and its data there"},
};

/* Read as a percentage, anything above 1 would let every comparison pass. */
static void set_share(const pt_argument *argument) {
  pt_set_real(argument);
  if (*(double *)argument->field > 1)
    pt_reject(argument, "a share from 0 to 1");
}

static const pt_flag tolerance_flags[] = {
    {"--rtol", "X", pt_set_real, PT_SETTING(tolerance.rtol),
     "relative tolerance (1e-3; 0 for integers)"},
    {"--atol", "X", pt_set_real, PT_SETTING(tolerance.atol),
     "absolute tolerance (1e-4; 0 for integers)"},
    {"--outliers", "X", set_share, PT_SETTING(tolerance.outliers),
     "the share of elements that may miss, 0 to 1"},
};

const pt_flag_table pt_general_flags = {"General", general_flags, PT_COUNT(general_flags)};
const pt_flag_table pt_constant_flags = {"Constants", constant_flags, PT_COUNT(constant_flags)};
const pt_flag_table pt_input_flags = {"Inputs", input_flags, PT_COUNT(input_flags)};
const pt_flag_table pt_execution_flags = {"Running", execution_flags, PT_COUNT(execution_flags)};
const pt_flag_table pt_tolerance_flags = {"Comparing", tolerance_flags, PT_COUNT(tolerance_flags)};
