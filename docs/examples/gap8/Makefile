# make model && make all run platform=gvsoc
ROOT = $(abspath ../../..)
PANTILE ?= $(ROOT)/build/bin/pantile

APP = digits
APP_SRCS = main.c $(ROOT)/runtime/ports/pmsis.c
APP_CFLAGS = -O2 -I$(ROOT)/include -I$(ROOT)/runtime/ports
APP_LDFLAGS = $(CURDIR)/digits.o

include $(RULES_DIR)/pmsis_rules.mk

# The operating system keeps some of L1 and L2 for itself.
.PHONY: model
model:
	$(PANTILE) compile ../digits/model.onnx --name digits --target gap8 --l1 40K --l2 300K -o digits.o
