#include "targets.h"

extern const pt_target pt_target_host;
extern const pt_target pt_target_cortex_m0plus, pt_target_cortex_m4, pt_target_cortex_m7;
extern const pt_target pt_target_cortex_m33, pt_target_cortex_m55, pt_target_cortex_m85;
extern const pt_target pt_target_gap8, pt_target_pulp_open;
extern const pt_target pt_target_aarch64;
extern const pt_target pt_target_rv32imc;

static const pt_target *const targets[] = {
    &pt_target_host,       &pt_target_gap8,      &pt_target_pulp_open,  &pt_target_cortex_m0plus,
    &pt_target_cortex_m4,  &pt_target_cortex_m7, &pt_target_cortex_m33, &pt_target_cortex_m55,
    &pt_target_cortex_m85, &pt_target_aarch64,   &pt_target_rv32imc,
};

pt_target_list pt_all_targets(void) { return (pt_target_list){targets, PT_COUNT(targets)}; }
