# For a GAP SDK or PULP SDK application. Before the SDK's own rules:
#
#   PANTILE_MODELS = kws.onnx
#   include $(shell pkg-config --variable=prefix pantile)/share/pantile/pantile.mk
#
# Each model becomes an object and a header, which the application is built with, as is the port.
PANTILE_PREFIX := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))/../..)
PANTILE_TARGET ?= gap8
PANTILE_FLAGS ?=
PANTILE_BUILD ?= $(CURDIR)/BUILD/pantile

pantile_object = $(PANTILE_BUILD)/$(basename $(notdir $(1))).o
PANTILE_OBJECTS := $(foreach model,$(PANTILE_MODELS),$(call pantile_object,$(model)))

APP_SRCS += $(PANTILE_PREFIX)/share/pantile/ports/pmsis.c
APP_CFLAGS += -I$(PANTILE_PREFIX)/include -I$(PANTILE_PREFIX)/share/pantile/ports -I$(PANTILE_BUILD)
APP_LDFLAGS += $(PANTILE_OBJECTS)

# Make brings included files up to date before anything else, so the headers exist by the time that
# the SDK compiles the application.
pantile_goal := $(.DEFAULT_GOAL)
define pantile_rule
$(2) $(2:.o=.d) &: $(1)
	mkdir -p $(PANTILE_BUILD)
	$(PANTILE_PREFIX)/bin/pantile compile $(1) --target $(PANTILE_TARGET) $(PANTILE_FLAGS) -MD -o $(2)
endef
$(foreach model,$(PANTILE_MODELS),$(eval $(call pantile_rule,$(model),$(call pantile_object,$(model)))))
include $(PANTILE_OBJECTS:.o=.d)
.DEFAULT_GOAL := $(pantile_goal)
