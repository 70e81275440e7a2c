# For a GAP SDK or PULP SDK application. Before the SDK's own rules:
#
#   PANTILE_MODELS = kws.onnx
#   include $(shell pkg-config --variable=prefix pantile)/share/pantile/pantile.mk
#
# Each model becomes an object and a header, which the application is built with, as is the port.
# Weights that do not fit L2 become a file in the read-only file system.
PANTILE_PREFIX := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))/../..)
PANTILE_TARGET ?= gap8
PANTILE_FLAGS ?=
PANTILE_BUILD ?= $(CURDIR)/BUILD/pantile

pantile_object = $(PANTILE_BUILD)/$(basename $(notdir $(1))).o
PANTILE_OBJECTS := $(foreach model,$(PANTILE_MODELS),$(call pantile_object,$(model)))
pantile_outputs := $(PANTILE_OBJECTS) $(PANTILE_OBJECTS:.o=.h)
pantile_images := $(PANTILE_OBJECTS:.o=.flash.bin)
pantile_dependencies := $(PANTILE_OBJECTS:.o=.d) $(PANTILE_OBJECTS:.o=.gone.d)
ifneq ($(words $(PANTILE_OBJECTS)),$(words $(sort $(PANTILE_OBJECTS))))
$(error two of PANTILE_MODELS have one name, which their symbols would share: $(PANTILE_MODELS))
endif

APP_SRCS += $(PANTILE_PREFIX)/share/pantile/ports/pmsis.c
APP_CFLAGS += -I$(PANTILE_PREFIX)/include -I$(PANTILE_PREFIX)/share/pantile/ports -I$(PANTILE_BUILD)
APP_LDFLAGS += $(PANTILE_OBJECTS)

pantile_goal := $(.DEFAULT_GOAL)
pantile_compile = $(PANTILE_PREFIX)/bin/pantile compile --target $(PANTILE_TARGET) $(PANTILE_FLAGS)
pantile_quote = '$(subst ','\'',$(1))'
# Writes what a command prints to the target, which keeps its date if that is nothing new.
pantile_record = mkdir -p $(@D) && { $(1); } > $@.new && \
  if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
.PHONY: pantile_always

# Dates alone would miss other flags, and a model or a compiler that was replaced by an older file.
$(PANTILE_BUILD)/pantile.settings: $(PANTILE_MODELS) pantile_always
	@$(call pantile_record,printf '%s\n' $(call pantile_quote,$(pantile_compile)) && \
	  stat -L -c '%n %s %y' $(PANTILE_PREFIX)/bin/pantile $(PANTILE_MODELS))

# Each file that was read gets an empty rule, so that a later model can do without it.
define pantile_rule
$(2) $(2:.o=.h) &: $(1) $(PANTILE_BUILD)/pantile.settings
	@rm -f $(2:.o=.flash.bin)
	$$(pantile_compile) $(1) -MD -o $(2)
	@sed -n '2,$$$${s/^ *//; s/ \\$$$$//; s/$$$$/:/p}' $(2:.o=.d) > $(2:.o=.gone.d)
$(2:.o=.flash.bin): $(2) ;
endef
$(foreach model,$(PANTILE_MODELS),$(eval $(call pantile_rule,$(model),$(call pantile_object,$(model)))))
-include $(pantile_dependencies)

# PulpOS's rules read no dependency files, and no SDK relinks for a file in APP_LDFLAGS. Their targets
# have no names yet, but do when a recipe runs: this one records them, and Make then starts again.
# The objects are PulpOS's, FreeRTOS's and the PULP SDK's.
$(PANTILE_BUILD)/pantile.application: pantile_always
	@$(call pantile_record,printf '%s := %s\n' \
	  pantile_users $(call pantile_quote,$(OBJECTS) $(APP_OBJ) $(APP_OBJ_CXX) $(PULP_APP_OBJS_$(PULP_APP))) \
	  pantile_program $(call pantile_quote,$(or $(BIN),$(TARGETS))) \
	  pantile_files $(call pantile_quote,$(READFS_FILES)) \
	  pantile_platform $(call pantile_quote,$(platform)))
include $(PANTILE_BUILD)/pantile.application
$(pantile_users): $(pantile_outputs)

# The SDKs leave the order of these to a serial Make. GVSoC boots from the flash's image.
image run: $(pantile_program)
flash flash_fs: image
run: $(if $(filter gvsoc,$(pantile_platform)),image) | $(filter all flash flash_fs,$(MAKECMDGOALS))

# Whether a model has an image is known only once it is compiled. It replaces one listed by hand.
pantile_other_files = $(filter-out $(foreach f,$(notdir $(pantile_images)),$(f) %/$(f)),$(pantile_files))
image flash flash_fs run: override READFS_FILES = $(pantile_other_files) \
  $(foreach f,$(pantile_images),$(if $(realpath $(f)),$(abspath $(f))))

clean::
	@rm -f $(pantile_outputs) $(pantile_images) $(pantile_dependencies) \
	  $(PANTILE_BUILD)/pantile.settings $(PANTILE_BUILD)/pantile.application

# The models come before everything else, so that any rule may use their headers. They must not come
# before `clean`, though: Make would take them for done after it has deleted them.
ifeq ($(filter clean,$(MAKECMDGOALS)),)
$(PANTILE_BUILD)/pantile.application: | $(pantile_outputs)
else
.NOTPARALLEL:
endif
.DEFAULT_GOAL := $(pantile_goal)
