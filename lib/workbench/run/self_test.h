/* compile --self-test: a checksum for each kernel, which the firmware compares on a real board. */
#ifndef PT_WORKBENCH_RUN_SELF_TEST_H
#define PT_WORKBENCH_RUN_SELF_TEST_H

#include "workbench/data/array.h"
#include "workbench/workbench.h"

/* Gives a compilation that has no plan yet its NAME_self_test. The checksums are those of a run on
 * the target's simulator, on the files or else on random inputs. */
void pt_add_self_test(pt_workbench *w, pt_compilation *c, pt_data_files files);

#endif
