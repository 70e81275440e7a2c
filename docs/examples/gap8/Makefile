# make all run platform=gvsoc
PANTILE_ROOT ?= ../../../build

APP = digits
APP_SRCS = main.c
APP_CFLAGS = -O2

PANTILE_MODELS = BUILD/digits.onnx
include $(PANTILE_ROOT)/share/pantile/pantile.mk
include $(RULES_DIR)/pmsis_rules.mk

# A model's file gives its name to the header and the symbols.
BUILD/digits.onnx: ../digits/model.onnx
	install -D -m 644 $< $@
