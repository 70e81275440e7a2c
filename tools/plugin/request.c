#include "request.h"

#include "plugin.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 256, MESSAGE_BYTES = 8192 };
/* Of either marker in <pantile/plugin.h>. */
enum {
  FILE_ARGUMENT,
  LINE_ARGUMENT,
  NAME_ARGUMENT,
  SUBJECT_ARGUMENT,
  LAST_ARGUMENT,
  ARGUMENT_COUNT
};

/* A string literal's text; "" for anything else. */
static const char *text_of(LLVMValueRef argument) {
  LLVMValueRef data = LLVMIsAGlobalVariable(argument) ? LLVMGetInitializer(argument) : NULL;
  if (!data || !LLVMIsAConstantDataSequential(data) || !LLVMIsConstantString(data))
    return "";
  size_t length;
  const char *text = LLVMGetAsString(data, &length);
  return memchr(text, 0, length) ? text : "";
}

static unsigned long long number_of(LLVMValueRef argument) {
  return LLVMIsAConstantInt(argument) ? LLVMConstIntGetZExtValue(argument) : 0;
}

bool pt_next_request(LLVMModuleRef module, const char *marker, pt_request *request) {
  LLVMValueRef callee = LLVMGetNamedFunction(module, marker), call = NULL;
  /* Uses are listed from the latest back. */
  for (LLVMUseRef use = callee ? LLVMGetFirstUse(callee) : NULL; use; use = LLVMGetNextUse(use))
    if (LLVMIsACallInst(LLVMGetUser(use)) &&
        LLVMGetNumArgOperands(LLVMGetUser(use)) == ARGUMENT_COUNT)
      call = LLVMGetUser(use);
  if (!call)
    return false;
  *request = (pt_request){.module = module,
                          .function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)),
                          .file = text_of(LLVMGetOperand(call, FILE_ARGUMENT)),
                          .line = (unsigned)number_of(LLVMGetOperand(call, LINE_ARGUMENT)),
                          .name = text_of(LLVMGetOperand(call, NAME_ARGUMENT)),
                          .subject = text_of(LLVMGetOperand(call, SUBJECT_ARGUMENT)),
                          .options = text_of(LLVMGetOperand(call, LAST_ARGUMENT)),
                          .size_bytes = number_of(LLVMGetOperand(call, LAST_ARGUMENT))};
  return true;
}

void pt_delete_request(const pt_request *request) {
  LLVMReplaceAllUsesWith(request->function, LLVMConstNull(LLVMTypeOf(request->function)));
  LLVMDeleteFunction(request->function);
}

void pt_request_report(const pt_request *request, bool is_error, const char *format, ...) {
  char message[MESSAGE_BYTES];
  int used = snprintf(message, sizeof message, "%.2000s:%u: model %.200s: ", request->file,
                      request->line, request->name);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
  va_end(arguments);
  pt_plugin_report(request->module, is_error, message);
}

typedef struct {
  char **items;
  int count;
  bool is_spoiled;
} word_list;

static void add_word(word_list *words, const char *flag, const char *value, size_t length) {
  size_t size_bytes = strlen(flag) + length + 1;
  char *word = words->count < MAX_WORDS ? malloc(size_bytes) : NULL;
  if (!word) {
    words->is_spoiled = true;
    return;
  }
  snprintf(word, size_bytes, "%s%.*s", flag, (int)length, value);
  words->items[words->count++] = word;
}

static void add_attribute(word_list *words, const char *flag, LLVMValueRef function,
                          const char *key) {
  LLVMAttributeRef attribute = LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                                             key, (unsigned)strlen(key));
  unsigned length = 0;
  const char *value = attribute ? LLVMGetStringAttributeValue(attribute, &length) : NULL;
  if (length > 0)
    add_word(words, flag, value, length);
}

static LLVMValueRef module_flag(LLVMModuleRef module, const char *key) {
  LLVMMetadataRef flag = LLVMGetModuleFlag(module, key, strlen(key));
  return flag ? LLVMMetadataAsValue(LLVMGetModuleContext(module), flag) : NULL;
}

static bool is_set(LLVMModuleRef module, const char *key) {
  LLVMValueRef flag = module_flag(module, key), value = NULL;
  if (flag && LLVMGetMDNodeNumOperands(flag) == 1)
    LLVMGetMDNodeOperands(flag, &value);
  return value && number_of(value) != 0;
}

char **pt_request_words(const pt_request *request) {
  word_list words = {.items = calloc(MAX_WORDS + 1, sizeof(char *))};
  if (!words.items)
    return NULL;
  const char *triple = LLVMGetTarget(request->module);
  add_word(&words, "-mtriple=", triple, strlen(triple));
  add_attribute(&words, "-mcpu=", request->function, "target-cpu");
  add_attribute(&words, "-mattr=", request->function, "target-features");
  LLVMValueRef abi = module_flag(request->module, "target-abi");
  unsigned length = 0;
  const char *abi_name = abi ? LLVMGetMDString(abi, &length) : NULL;
  if (abi_name)
    add_word(&words, "-mabi=", abi_name, length);
  if (module_flag(request->module, "PIC Level"))
    add_word(&words, "-fPIC", "", 0);
  if (is_set(request->module, "branch-target-enforcement"))
    add_word(&words, "-mbranch-protection=bti", "", 0);
  if (is_set(request->module, "sign-return-address"))
    add_word(&words, "-mbranch-protection=pac-ret", "", 0);

  const char *spaces = " \t\n";
  for (const char *word = request->options; *(word += strspn(word, spaces));
       word += strcspn(word, spaces))
    add_word(&words, "", word, strcspn(word, spaces));
  add_word(&words, "--name=", request->name, strlen(request->name));
  if (!words.is_spoiled)
    return words.items;
  pt_free_words(words.items);
  return NULL;
}

void pt_free_words(char **words) {
  for (char **word = words; word && *word; word++)
    free(*word);
  free(words);
}
