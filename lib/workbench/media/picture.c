#include "workbench/media/picture.h"

#include "support/limits.h"

/* A file of a few bytes may claim any size. The limit on a side is JPEG's own. */
enum { MAX_PIXELS = (1 << 27) / PT_FOLDING_DIVISOR, MAX_SIDE = UINT16_MAX };

void pt_check_picture_size(pt_context *ctx, int64_t height, int64_t width) {
  if (height > MAX_SIDE || width > MAX_SIDE || height * width > MAX_PIXELS)
    pt_fail(ctx,
            "a picture of %" PRId64 "x%" PRId64 " is beyond the limit of %d pixels, and %d a side",
            width, height, MAX_PIXELS, MAX_SIDE);
}

pt_picture pt_picture_create(pt_context *ctx, int64_t height, int64_t width, int channels,
                             int white) {
  pt_check_picture_size(ctx, height, width);
  return (pt_picture){
      .height = (int)height,
      .width = (int)width,
      .channels = channels,
      .white = white,
      .values = pt_alloc(ctx, (size_t)(height * width * channels), white == UINT8_MAX ? 1 : 2)};
}

static size_t pixel_count(pt_picture picture) {
  return (size_t)picture.height * (size_t)picture.width;
}

/* An orientation says on which sides the stored picture's first row and column belong. */
pt_picture pt_picture_upright(pt_context *ctx, pt_picture picture, int orientation) {
  static const struct {
    bool swaps_axes, flips_rows, flips_columns;
  } turns[] = {
      [2] = {.flips_columns = true},
      [3] = {.flips_rows = true, .flips_columns = true},
      [4] = {.flips_rows = true},
      [5] = {.swaps_axes = true},
      [6] = {.swaps_axes = true, .flips_rows = true},
      [7] = {.swaps_axes = true, .flips_rows = true, .flips_columns = true},
      [8] = {.swaps_axes = true, .flips_columns = true},
  };
  if (orientation == 1)
    return picture;
  bool swaps_axes = turns[orientation].swaps_axes;
  pt_picture upright = pt_picture_create(ctx, swaps_axes ? picture.width : picture.height,
                                         swaps_axes ? picture.height : picture.width,
                                         picture.channels, picture.white);
  size_t from = 0;
  for (int row = 0; row < picture.height; row++) {
    size_t y = turns[orientation].flips_rows ? picture.height - 1 - row : row;
    for (int column = 0; column < picture.width; column++) {
      size_t x = turns[orientation].flips_columns ? picture.width - 1 - column : column;
      size_t to = swaps_axes ? x * upright.width + y : y * upright.width + x;
      for (int channel = 0; channel < picture.channels; channel++)
        pt_picture_set(&upright, to * picture.channels + channel,
                       pt_picture_value(&picture, from++));
    }
  }
  pt_free(ctx, picture.values);
  return upright;
}

static int alpha_at(const pt_picture *picture, size_t pixel) {
  if (picture->channels % 2 != 0)
    return picture->white;
  return pt_picture_value(picture, (pixel + 1) * picture->channels - 1);
}

bool pt_picture_is_opaque(pt_picture picture) {
  for (size_t pixel = 0; picture.channels % 2 == 0 && pixel < pixel_count(picture); pixel++)
    if (alpha_at(&picture, pixel) != picture.white)
      return false;
  return true;
}

/* ITU-R BT.601's weights, in 16 bits. */
static int64_t luma(const int64_t *rgb) {
  return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
}

pt_picture pt_picture_with_channels(pt_context *ctx, pt_picture picture, int channels,
                                    pt_background background) {
  if (picture.channels == channels)
    return picture;
  int64_t white = picture.white, behind = background == PT_BACKGROUND_WHITE ? white : 0;
  bool blends = background != PT_BACKGROUND_NONE && channels != 4;
  pt_picture result =
      pt_picture_create(ctx, picture.height, picture.width, channels, picture.white);
  for (size_t pixel = 0; pixel < pixel_count(picture); pixel++) {
    int64_t alpha = alpha_at(&picture, pixel), rgba[4] = {[3] = alpha};
    for (int i = 0; i < 3; i++) {
      rgba[i] =
          pt_picture_value(&picture, pixel * picture.channels + (picture.channels < 3 ? 0 : i));
      if (blends)
        rgba[i] = (rgba[i] * alpha + behind * (white - alpha) + white / 2) / white;
    }
    if (channels == 1)
      rgba[0] = luma(rgba);
    for (int i = 0; i < channels; i++)
      pt_picture_set(&result, pixel * channels + i, (int)rgba[i]);
  }
  pt_free(ctx, picture.values);
  return result;
}
