"""Graphs over a window, for --stream. Each data set is a window, which follows the one before.

Most have only steps that leave time on its axis and do not pad it, and those must compile. The rest
mix in any other step, and must either be right or be refused for their padding.
"""

import numpy as np
from drawing import require
from onnx_graphs import OnnxDrawing
from tflite_graphs import VALID, TfliteDrawing

TAME_STEPS = {"convolution": 30, "skip": 12, "pool": 8, "unary": 8, "gate": 4, "side_by_side": 4}
TAME_STEPS |= {"thin_out": 3, "causal": 3, "summary": 3}


class Streaming:
    DATA_SETS = 4

    def image_shape(self):
        self.time_axis = self.pick(*[axis for axis in (1, 2, 3) if axis != self.channel_axis % 4])
        shape = [self.pick(1, 1, 1, 2)] + [self.pick(1, 1, 1, 2, 5, 8)] * 3
        shape[self.channel_axis] = self.pick(1, 3, 4, 5, 8, 13, 16, 40)
        shape[self.time_axis] = self.between(12, 70)
        return tuple(shape)

    def grow(self, step_count, left_out=()):
        wild_steps = {}
        if self.chance(0.35):
            wild_steps, self.may_be_refused = self.STEPS, "its padding along time"
        self.STEPS = wild_steps | TAME_STEPS
        outputs = super().grow(step_count, left_out)
        self.flags += [f"--stream={self.FIRST_INPUT}={self.time_axis}", "--keep-state"]
        return outputs

    def frames(self, x, start, end, step=1):
        require(x.rank == 4 and 0 <= start < end <= x.shape[self.time_axis])
        starts, ends, steps = [0] * 4, list(x.shape), [1] * 4
        starts[self.time_axis], ends[self.time_axis], steps[self.time_axis] = start, end, step
        return self.sliced(x, starts, ends, steps)

    def filtered_pair(self, x):
        """A filter of x that keeps its rate and its channels, and as many frames of x itself."""
        y = self.filter_in_time(self.as_image(x), self.between(1, 5), self.between(1, 4))
        length = y.shape[self.time_axis]
        start = self.between(0, self.as_image(x).shape[self.time_axis] - length)
        return y, self.frames(x, start, start + length)

    def skip(self, x):
        return self.binary(*self.filtered_pair(x))

    def side_by_side(self, x):
        return self.joined(list(self.filtered_pair(x)), self.channel_axis % 4)

    def gate(self, x):
        return self.binary(x, self.unary(x))

    def thin_out(self, x):
        require(x.rank == 4)
        return self.frames(x, self.between(0, 2), x.shape[self.time_axis], self.pick(1, 2, 3))

    def causal(self, x):
        """The past is padded, and then the frames that reach the padding are dropped."""
        require(x.rank == 4)
        taps, dilation, amounts = self.between(2, 4), self.between(1, 3), np.zeros((4, 2), int)
        amounts[self.time_axis, 0] = reach = (taps - 1) * dilation
        y = self.filter_in_time(self.padded(x, amounts), taps, dilation)
        return self.frames(self.binary(y, x), reach + self.between(0, 2), x.shape[self.time_axis])

    def summary(self, x):
        return self.dense(x) if self.chance(0.5) else self.mean_over_time(x)


class OnnxStreams(Streaming, OnnxDrawing):
    FIRST_INPUT = "x0"

    def window(self, x, most_dilation):
        window, axis = super().window(x, most_dilation), self.time_axis - 2
        if x.rank == 4:
            window["pads"][axis] = window["pads"][axis + 2] = 0
            reach = (window["kernel_shape"][axis] - 1) * window["dilations"][axis]
            require(reach < x.shape[self.time_axis])
        return window

    def op(self, kind, *operands, **attributes):
        """Some steps add padding of their own to a window's, and so does `ceil_mode`."""
        if "ceil_mode" in attributes and not self.may_be_refused:
            attributes["ceil_mode"] = 0
        if "pads" in attributes and operands[0].rank == 4 and not self.may_be_refused:
            attributes["pads"][self.time_axis - 2] = attributes["pads"][self.time_axis] = 0
            # ONNX Runtime miscounts padding that differs between the axes.
            if any(attributes["pads"]) and "count_include_pad" in attributes:
                attributes["count_include_pad"] = 0
        return super().op(kind, *operands, **attributes)

    def filter_in_time(self, x, taps, dilation):
        depth, along = x.shape[1], np.arange(2) == self.time_axis - 2
        require(depth <= 70 and (taps - 1) * dilation < x.shape[self.time_axis])
        groups = self.pick(1, depth)
        parameters = self.parameters(
            x, (depth, depth // groups, *np.where(along, taps, 1)), 0, depth
        )
        return self.layer(
            "Conv", x, *parameters, group=groups, dilations=np.where(along, dilation, 1).tolist()
        )

    def mean_over_time(self, x):
        return self.op(self.pick("ReduceMean", "ReduceMax"), x, np.array([self.time_axis]))


class TfliteStreams(Streaming, TfliteDrawing):
    FIRST_INPUT = "t0"

    def window(self):
        taps, fields = super().window()
        return taps, fields if self.may_be_refused and self.chance(0.2) else fields | {
            "padding": VALID
        }

    def filter_in_time(self, x, taps, dilation):
        depth, along = x.shape[3], np.arange(2) == self.time_axis - 1
        require(depth <= 70 and (taps - 1) * dilation < x.shape[self.time_axis])
        fields = {"padding": VALID, "stride_h": 1, "stride_w": 1, **self.activation()}
        fields[f"dilation_{'hw'[self.time_axis - 1]}_factor"] = dilation
        sides = np.where(along, taps, 1).tolist()
        if self.chance(0.5):
            return self.op(
                "CONV_2D", [x, *self.parameters(x, (depth, *sides, depth), 0)], "Conv2D", **fields
            )
        operands = [x, *self.parameters(x, (1, *sides, depth), 3)]
        return self.op(
            "DEPTHWISE_CONV_2D", operands, "DepthwiseConv2D", depth_multiplier=1, **fields
        )

    def mean_over_time(self, x):
        return self.op("MEAN", [x, [self.time_axis]], "Reducer", keep_dims=True)
