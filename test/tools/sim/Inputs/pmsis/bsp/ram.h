#include "pmsis.h"

void pi_cl_ram_copy(struct pi_device *device, uint32_t address, void *l2, uint32_t size, int reads,
                    pi_cl_ram_req_t *request);
void pi_cl_ram_copy_2d(struct pi_device *device, uint32_t address, void *l2, uint32_t size,
                       uint32_t stride, uint32_t length, int reads, pi_cl_ram_req_t *request);
void pi_cl_ram_copy_wait(pi_cl_ram_req_t *request);
