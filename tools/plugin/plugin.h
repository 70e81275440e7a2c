/* Between the plugin's C++ entry point and its work, which is in C. */
#ifndef PT_PLUGIN_PLUGIN_H
#define PT_PLUGIN_PLUGIN_H

#include <llvm-c/Core.h>
#include <stdbool.h>

LLVM_C_EXTERN_C_BEGIN

/* Carries out the module's PANTILE_MODEL and PANTILE_CHECK requests. False if it has none. */
bool pt_plugin_run(LLVMModuleRef module);

/* As a diagnostic of the host. The C API has no way to raise one. */
void pt_plugin_report(LLVMModuleRef module, bool is_error, const char *message);

/* Whether the host runs on the LLVM that the plugin was built for. Says so if not. */
bool pt_plugin_suits_host(void);

LLVM_C_EXTERN_C_END

#endif
