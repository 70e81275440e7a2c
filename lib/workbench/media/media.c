#include "workbench/media/media.h"

#include "support/arithmetic.h"
#include "workbench/commands/idle_flags.h"
#include "workbench/media/picture.h"
#include "workbench/media/wav.h"
#include "workbench/print/text.h"
#include "workbench/scratch.h"

/* One file on its way. All but the result goes with the scratch context. */
typedef struct {
  pt_context scratch;
  pt_context *ctx;
  const pt_workbench *w;
  pt_terminal input; /* as the model declares it */
  pt_data_file file;
} decoding;

static _Noreturn void refuse(decoding *d, const char *what, const char *way_out) {
  pt_fail(&d->scratch, "input '%s' is %s, which is not the shape of %s; %s", d->input.name,
          pt_shape_text(&d->scratch, d->file.array.shape), what, way_out);
}

typedef struct {
  int64_t height, width, channels;
  bool has_channels_first;
} picture_form;

static bool could_be_channels(int64_t extent) { return extent == 1 || extent == 3 || extent == 4; }

static picture_form form_of(decoding *d, pt_picture picture) {
  pt_shape shape = d->file.array.shape, long_axes = pt_without_ones(shape);
  if (pt_shape_count(shape) == 0)
    refuse(d, "a picture", "it is empty");
  if (long_axes.rank < 2 && shape.rank < 4) {
    if (pt_shape_count(shape) != (int64_t)picture.height * picture.width)
      refuse(d, "a picture", "a flat input takes only a grey picture with as many pixels");
    return (picture_form){.height = picture.height, .width = picture.width, .channels = 1};
  }
  if (shape.rank == 2)
    return (picture_form){.height = shape.dims[0], .width = shape.dims[1], .channels = 1};
  const int64_t *dims = &shape.dims[shape.rank - 3];
  if (pt_shape_count(shape) != dims[0] * dims[1] * dims[2])
    refuse(d, "one picture", "set its batch to 1 with --shape, or give an array");
  bool may_be_first = could_be_channels(dims[0]), may_be_last = could_be_channels(dims[2]);
  if (d->input.layout != PT_LAYOUT_UNKNOWN && (shape.rank > 3 || (may_be_first && may_be_last))) {
    may_be_first &= d->input.layout == PT_LAYOUT_CHANNELS_FIRST;
    may_be_last &= d->input.layout == PT_LAYOUT_CHANNELS_LAST;
  }
  if (may_be_first && may_be_last)
    pt_fail(&d->scratch,
            "input '%s' is %s, so its channels may be first or last; say which with --model-layout",
            d->input.name, pt_shape_text(&d->scratch, shape));
  if (may_be_first)
    return (picture_form){
        .height = dims[1], .width = dims[2], .channels = dims[0], .has_channels_first = true};
  if (!may_be_last)
    refuse(d, "a picture", "that has 1, 3 or 4 channels");
  return (picture_form){.height = dims[0], .width = dims[1], .channels = dims[2]};
}

/* These name no file, so that each is printed once for a whole folder. */
static void report_choices(decoding *d, pt_picture picture, picture_form form) {
  d->scratch.file = NULL;
  if (form.channels != 4 && !pt_has_flag(d->w, "--background") && !pt_picture_is_opaque(picture))
    pt_warning(&d->scratch, "a picture has transparent parts, and the colours under them are "
                            "taken; --background black or white blends them");
  if (picture.width * form.height != picture.height * form.width &&
      d->w->settings.media.fit == PT_FIT_STRETCH && !pt_has_flag(d->w, "--resize"))
    pt_note(&d->scratch,
            "pictures are stretched to %" PRId64 "x%" PRId64
            "; --resize crop or pad keeps their proportions",
            form.width, form.height);
  d->scratch.file = d->file.path;
}

static void decode_picture(decoding *d, pt_picture picture) {
  const pt_media_options *options = &d->w->settings.media;
  picture_form form = form_of(d, picture);
  report_choices(d, picture, form);
  pt_check_picture_size(&d->scratch, form.height, form.width);
  picture = pt_picture_with_channels(&d->scratch, picture, (int)form.channels, options->background);
  picture = pt_picture_resize(&d->scratch, picture, (int)form.height, (int)form.width, options);

  int64_t pixel_count = form.height * form.width;
  float *values = PT_NEW_ARRAY(d->ctx, float, pixel_count *form.channels);
  for (int64_t channel = 0; channel < form.channels; channel++) {
    int64_t source = options->is_bgr && form.channels >= 3 && channel < 3 ? 2 - channel : channel;
    for (int64_t pixel = 0; pixel < pixel_count; pixel++) {
      int64_t at =
          form.has_channels_first ? channel * pixel_count + pixel : pixel * form.channels + channel;
      double value = pt_picture_value(&picture, (size_t)(pixel * form.channels + source));
      values[at] = (float)(value * UINT8_MAX / picture.white);
    }
  }
  d->file.array.data = values;
  d->file.channels = (pt_channel_axis){.count = form.channels,
                                       .stride = form.has_channels_first ? pixel_count : 1};
}

/* An input with one long axis takes the mean of all channels. */
static pt_channel_axis channels_of(decoding *d, pt_recording recording) {
  pt_shape long_axes = pt_without_ones(d->file.array.shape);
  if (long_axes.rank < 2 && pt_shape_count(long_axes) > 0)
    return (pt_channel_axis){.count = 1, .stride = 1};
  if (long_axes.rank == 2 && long_axes.dims[0] == recording.channels && long_axes.dims[1] > 0)
    return (pt_channel_axis){.count = recording.channels, .stride = long_axes.dims[1]};
  if (long_axes.rank == 2 && long_axes.dims[1] == recording.channels && long_axes.dims[0] > 0)
    return (pt_channel_axis){.count = recording.channels, .stride = 1};
  refuse(
      d,
      pt_format(&d->scratch, "sound in %s", pt_counted(&d->scratch, recording.channels, "channel")),
      "if it takes features such as a spectrogram, compute them and give an array");
}

static float sample_at(pt_recording recording, int64_t time, int64_t channel,
                       int64_t channel_count) {
  if (time < 0 || time >= recording.length)
    return 0;
  const float *samples = &recording.samples[time * recording.channels];
  if (channel_count == recording.channels)
    return samples[channel];
  double sum = 0;
  for (int i = 0; i < recording.channels; i++)
    sum += samples[i];
  return (float)(sum / recording.channels);
}

static void decode_recording(decoding *d, pt_recording recording) {
  const pt_media_options *options = &d->w->settings.media;
  if (recording.sample_rate != options->sample_rate)
    pt_fail(&d->scratch,
            "this recording has %d samples a second, not %d; resample it, or give --sample-rate %d "
            "if the model takes that rate",
            recording.sample_rate, options->sample_rate, recording.sample_rate);
  pt_channel_axis channels = channels_of(d, recording);
  int64_t frame_values = pt_shape_count(d->file.array.shape),
          length = frame_values / channels.count;
  int64_t hop = options->hop ? options->hop : length;
  int64_t lead =
      options->lead_samples == PT_UNSET ? pt_max64(length - hop, 0) : options->lead_samples;
  int64_t frame_count =
      pt_max64(pt_checked_add(&d->scratch, lead, recording.length) - length, 0) / hop + 1;
  d->file.array.shape = pt_insert_axis(&d->scratch, d->file.array.shape, 0, frame_count);
  pt_shape_check(&d->scratch, d->file.array.shape, PT_F32);

  float *values = PT_NEW_ARRAY(d->ctx, float, frame_count *frame_values);
  for (int64_t frame = 0; frame < frame_count; frame++)
    for (int64_t i = 0; i < frame_values; i++) {
      int64_t time = channels.stride == 1 ? i / channels.count : i % length;
      values[frame * frame_values + i] =
          sample_at(recording, frame * hop - lead + time, i / channels.stride % channels.count,
                    channels.count);
    }
  d->file.array.data = values;
  d->file.channels = channels;
}

static void decode(void *argument) {
  decoding *d = argument;
  pt_bytes bytes = pt_map_file(&d->scratch, d->file.path);
  d->scratch.file = d->file.path;
  pt_media_format format = pt_media_format_of(bytes);
  if (format == PT_FORMAT_OTHER)
    pt_refuse_other_medium(&d->scratch, bytes);
  d->file.medium = format == PT_FORMAT_WAV ? PT_MEDIUM_RECORDING : PT_MEDIUM_PICTURE;
  if (format == PT_FORMAT_WAV)
    decode_recording(d, pt_read_wav(&d->scratch, bytes));
  else
    decode_picture(d, format == PT_FORMAT_PNG ? pt_read_png(&d->scratch, bytes)
                                              : pt_read_jpeg(&d->scratch, bytes));
}

pt_data_file pt_decode_medium(const pt_workbench *w, const pt_compilation *c, int index,
                              pt_shape shape, pt_data_file file) {
  decoding d = {.ctx = c->ctx,
                .w = w,
                .input = c->declared_inputs.items[index],
                .file = {.path = file.path, .array = {.type = PT_F32, .shape = shape}}};
  pt_with_scratch_context(c->ctx, &d.scratch, decode, &d);
  return d.file;
}

void pt_warn_of_idle_media_flags(const pt_workbench *w, const pt_compilation *c,
                                 pt_data_files files) {
  bool has_pictures = false, has_recordings = false, normalizes = false;
  for (int i = 0; i < files.count; i++) {
    has_pictures |= files.items[i].medium == PT_MEDIUM_PICTURE;
    has_recordings |= files.items[i].medium == PT_MEDIUM_RECORDING;
    normalizes |= pt_is_normalized(w, c, &files.items[i]);
  }
  if (!has_pictures)
    pt_warn_of_idle_flags(
        w, PT_FLAGS("--resize", "--crop", "--filter", "--background", "--channel-order"),
        "without PNG or JPEG files");
  else if (w->settings.media.fit != PT_FIT_CROP)
    pt_warn_of_idle_flag(w, "--crop", "beside another --resize");
  if (!has_recordings)
    pt_warn_of_idle_flags(w, PT_FLAGS("--sample-rate", "--hop", "--lead"), "without WAV files");
  if (!normalizes)
    pt_warn_of_idle_flags(w, PT_FLAGS("--mean", "--scale"),
                          "but on pictures, recordings, and arrays for a model's only input");
}
