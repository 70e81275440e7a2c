#include "completion.h"

#include "codegen/object.h"
#include "commands.h"
#include "support/os.h"
#include "support/words.h"
#include "target/board.h"
#include "target/processor.h"

#include <ctype.h>
#include <string.h>

#define SHELLS "bash|zsh|fish"

static const char *const scripts[] = {
    /* Bash takes what follows "=" for a word of its own. */
    "_pantile() {\n"
    "  mapfile -t COMPREPLY < <(\"${1/#\\~/$HOME}\" --complete \"${COMP_LINE:0:COMP_POINT}\")\n"
    "  [[ $COMP_WORDBREAKS != *=* ]] || COMPREPLY=(\"${COMPREPLY[@]#*=}\")\n"
    "}\n"
    "complete -o default -F _pantile pantile\n",

    /* It is either sourced, or loaded as the function's body. */
    "#compdef pantile\n"
    "_pantile() {\n"
    "  local -a found=(${(f)\"$(${~words[1]} --complete \"${words[1,CURRENT]}\")\"})\n"
    "  compadd -a found || { compset -P '*='; _files }\n"
    "}\n"
    "if [[ $funcstack[1] == _pantile ]]; then _pantile; else compdef _pantile pantile; fi\n",

    "function __pantile_words\n"
    "  pantile --complete (commandline --current-process --cut-at-cursor | string collect)\n"
    "end\n"
    "complete -c pantile -f -n '__pantile_words | string length -q' -a '(__pantile_words)'\n",
};

void pt_print_completion_script(pt_context *ctx, const char *shell) {
  int which = pt_find_choice(SHELLS, shell);
  if (which < 0)
    pt_fail(ctx, "--completion wants " SHELLS ", not '%s'", shell);
  fputs(scripts[which], stdout);
}

static pt_text_list split(pt_context *ctx, const char *text, const char *separators) {
  pt_text_list fields = {0};
  char *rest = pt_format(ctx, "%s", text);
  /* An empty last field is a word that is yet to be typed. */
  for (const char *field; (field = pt_take_field(&rest, separators));)
    if (*field || !rest)
      PT_PUSH(ctx, fields, field);
  return fields;
}

static void add_once(pt_context *ctx, pt_text_list *words, const char *word) {
  for (int i = 0; i < words->count; i++)
    if (strcmp(words->items[i], word) == 0)
      return;
  PT_PUSH(ctx, *words, word);
}

/* Of "[NAME=]nchw|nhwc" or "litert|FOLDER", those that are typed as they stand. */
static pt_text_list choices_in(pt_context *ctx, const char *value) {
  const char *bracket = strchr(value, ']');
  pt_text_list fields = split(ctx, bracket ? bracket + 1 : value, "|"), choices = {0};
  for (int i = 0; i < fields.count; i++)
    if (!isupper((unsigned char)*fields.items[i]))
      PT_PUSH(ctx, choices, fields.items[i]);
  return choices;
}

static pt_text_list target_names(pt_workbench *w) {
  pt_text_list names = {0};
  for (int i = 0; i < w->targets.count; i++)
    if (pt_has_back_end(w->targets.items[i]->processor.triple))
      PT_PUSH(w->ctx, names, w->targets.items[i]->name);
  return names;
}

static pt_text_list simulator_names(pt_workbench *w) {
  pt_text_list names = {0};
  for (int i = 0; i < w->targets.count; i++) {
    const pt_board *board = w->targets.items[i]->board;
    for (int k = 0; k < board->simulator_count; k++)
      add_once(w->ctx, &names, board->simulators[k].name);
  }
  return names;
}

static pt_text_list values_of(pt_workbench *w, const pt_flag *flag) {
  pt_context *ctx = w->ctx;
  if (strchr(flag->value, '|'))
    return choices_in(ctx, flag->value);
  if (strcmp(flag->name, "--print-after") == 0)
    return split(ctx, pt_format(ctx, "all %s", pt_pass_names(ctx)), ", ");
  if (strcmp(flag->name, "--target") == 0)
    return target_names(w);
  if (strcmp(flag->name, "--simulator") == 0)
    return simulator_names(w);
  return (pt_text_list){0};
}

/* Those that start like `typed`, each behind `opening`. */
static void offer(pt_text_list words, const char *opening, const char *typed) {
  for (int i = 0; i < words.count; i++)
    if (pt_starts_with(words.items[i], typed))
      printf("%s%s\n", opening, words.items[i]);
}

static void offer_commands(pt_context *ctx, const char *typed) {
  pt_text_list names = {0};
  for (const pt_command *const *command = pt_commands; *command; command++)
    PT_PUSH(ctx, names, (*command)->name);
  offer(*typed == '-' ? split(ctx, "--help --version --completion", " ") : names, "", typed);
}

static void offer_flags(pt_workbench *w, const pt_command *command, const char *before,
                        const char *typed) {
  pt_flag_tables tables = pt_used_flags(w, command);
  pt_text_list names = {0};
  for (int t = 0; t < tables.count; t++) {
    for (int i = 0; i < tables.items[t].count; i++) {
      const pt_flag *flag = &tables.items[t].flags[i];
      const char *value = pt_value_for(flag->name, typed);
      if (flag->value && value)
        offer(values_of(w, flag), pt_format(w->ctx, "%s=", flag->name), value);
      else if (flag->value && strcmp(flag->name, before) == 0)
        offer(values_of(w, flag), "", typed);
      if (!pt_is_prefix_flag(flag))
        add_once(w->ctx, &names, flag->name);
    }
  }
  PT_PUSH(w->ctx, names, "--help");
  if (*typed == '-')
    offer(names, "", typed);
}

void pt_print_completions(pt_workbench *w, const char *line) {
  pt_text_list words = split(w->ctx, line, " \t\n");
  if (words.count < 2)
    return;
  const char *before = words.items[words.count - 2], *typed = words.items[words.count - 1];
  const pt_command *command = pt_command_named(words.items[1]);
  if (words.count == 2 || (words.count == 3 && strcmp(before, "help") == 0))
    offer_commands(w->ctx, typed);
  else if (command)
    offer_flags(w, command, before, typed);
  else if (strcmp(before, "--completion") == 0)
    offer(split(w->ctx, SHELLS, "|"), "", typed);
}
