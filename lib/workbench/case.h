/* A folder in the layout of ONNX's test cases. */
#ifndef PT_WORKBENCH_CASE_H
#define PT_WORKBENCH_CASE_H

#include "workbench/compare.h"

#include <cjson/cJSON.h>

typedef struct {
  const char *name; /* test_data_set_N */
  pt_data_files inputs, outputs;
} pt_data_set;

typedef struct {
  const char *model_path;
  PT_LIST(pt_data_set) sets;
  bool expects_error;
  const cJSON *settings; /* case.json, or NULL */
} pt_case;

pt_case pt_read_case(pt_context *ctx, const char *folder);

/* What case.json says of an output. A field that it lacks is negative. */
pt_tolerance pt_case_tolerance(const pt_case *test_case, int output);

/* The paths in a folder that match a shell pattern, with numbers in their natural order. */
pt_path_list pt_list_folder(pt_context *ctx, const char *folder, const char *pattern);

#endif
