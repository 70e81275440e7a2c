/* Files for the guest, in GVSoC's dialect of semihosting: unlike ARM's, the calls that have a
 * single argument take it in a1 itself. A name may not be absolute or climb. */
#include "chip.h"

#include <string.h>
#include <sys/stat.h>

enum { OPEN = 1, CLOSE = 2, PRINT = 4, WRITE = 5, READ = 6, SEEK = 10, LENGTH = 12, EXIT = 0x18 };
enum { FIRST_HANDLE = 3, LONGEST_PATH = 255, NORMAL_EXIT = 0x20026 };
#define FAILED UINT32_MAX

static uint32_t argument(pt_sim_chip *chip, const pt_sim_core *core, unsigned index) {
  uint32_t value;
  memcpy(&value, pt_sim_bytes(chip, core, core->x[A1] + 4 * index, 4, false), 4);
  return value;
}

static FILE *file_of(const pt_sim_chip *chip, uint32_t handle) {
  if (handle == 1 || handle == 2)
    return handle == 1 ? stdout : stderr;
  return handle < OPEN_FILES ? chip->files[handle] : NULL;
}

static uint32_t open_file(pt_sim_chip *chip, const pt_sim_core *core) {
  static const char *const modes[] = {"rb", "r+b", "wb", "w+b", "ab", "a+b"};
  uint32_t mode = argument(chip, core, 1) / 2, length = argument(chip, core, 2);
  if (mode >= sizeof modes / sizeof *modes || length > LONGEST_PATH)
    return FAILED;
  char path[LONGEST_PATH + 1] = {0};
  memcpy(path, pt_sim_bytes(chip, core, argument(chip, core, 0), length, false), length);
  if (path[0] == '/' || strncmp(path, "../", 3) == 0 || strstr(path, "/../"))
    pt_sim_fault(chip, core, "'%s' is outside the working directory", path);
  for (uint32_t handle = FIRST_HANDLE; handle < OPEN_FILES; handle++) {
    if (!chip->files[handle]) {
      chip->files[handle] = fopen(path, modes[mode]);
      return chip->files[handle] ? handle : FAILED;
    }
  }
  return FAILED;
}

static uint32_t close_file(pt_sim_chip *chip, uint32_t handle) {
  FILE *file = handle >= FIRST_HANDLE ? file_of(chip, handle) : NULL;
  if (!file)
    return FAILED;
  chip->files[handle] = NULL;
  return fclose(file) ? FAILED : 0;
}

/* Returns how many bytes were not moved. */
static uint32_t read_or_write(pt_sim_chip *chip, const pt_sim_core *core, bool reads) {
  FILE *file = file_of(chip, argument(chip, core, 0));
  uint32_t size_bytes = argument(chip, core, 2);
  if (!file || !size_bytes)
    return size_bytes;
  uint8_t *bytes = pt_sim_bytes(chip, core, argument(chip, core, 1), size_bytes, reads);
  if (reads)
    return size_bytes - fread(bytes, 1, size_bytes, file);
  return fwrite(bytes, 1, size_bytes, file) == size_bytes && !fflush(file) ? 0 : size_bytes;
}

static uint32_t print(pt_sim_chip *chip, const pt_sim_core *core) {
  for (uint32_t address = core->x[A1];; address++) {
    uint8_t character = *pt_sim_bytes(chip, core, address, 1, false);
    if (!character)
      return 0;
    putchar(character);
  }
}

uint32_t pt_sim_semihost(pt_sim_chip *chip, const pt_sim_core *core) {
  FILE *file;
  struct stat status;
  switch (core->x[A0]) {
  case OPEN:
    return open_file(chip, core);
  case CLOSE:
    return close_file(chip, core->x[A1]);
  case PRINT:
    return print(chip, core);
  case WRITE:
  case READ:
    return read_or_write(chip, core, core->x[A0] == READ);
  case SEEK:
    file = file_of(chip, argument(chip, core, 0));
    return !file || fseek(file, argument(chip, core, 1), SEEK_SET);
  case LENGTH:
    file = file_of(chip, core->x[A1]);
    return file && !fstat(fileno(file), &status) ? (uint32_t)status.st_size : FAILED;
  case EXIT:
    pt_sim_exit(chip, core->x[A1] != NORMAL_EXIT);
  default:
    pt_sim_fault(chip, core, "unknown semihosting call 0x%x", core->x[A0]);
  }
}
