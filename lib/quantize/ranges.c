/* An activation's scale and zero point, from its histogram. The range always holds zero.
 *
 *   minmax      covers all that calibration saw.
 *   percentile  cuts off the outermost values on each side.
 *   mse         starts from minmax and moves each end inwards, a step at a time, while the values
 *               that are cut off cost less than the finer rounding of the others gains.
 *
 * The constants are rules of thumb, with no measurement behind them. */
#include "quantize/quantizer.h"

#include "graph/operation.h"
#include "support/arithmetic.h"

#include <float.h>

#define KEPT_SHARE 0.9999 /* by the percentile method, on each side */
#define CLIP_FACTOR 0.95  /* of one step of the mse method */
enum { CLIP_STEPS = 40 };

/* The first bin of negative values, as the top bit is the sign. */
enum { NEGATIVE = PT_HISTOGRAM_BINS / 2 };

/* The middle of the bin; zero for the two that hold it. */
static double bin_value(int bin) {
  return bin % NEGATIVE == 0 ? 0 : pt_scalar_from_bits(PT_F32, (uint32_t)bin << 16 | 0x8000).f;
}

static pt_encoding encoding_over(double low, double high, int bits) {
  double steps = ldexp(1, bits) - 1;
  double scale = high - low > FLT_MIN * steps ? (float)((high - low) / steps) : 1;
  double lowest_integer = -(steps + 1) / 2;
  return (pt_encoding){
      .scale = scale, .zero = (int64_t)(lowest_integer - nearbyint(low / scale)), .bits = bits};
}

/* The squared error: what is cut off, or else what rounding adds on average, which is a twelfth of
 * the square of a step. */
static double noise_of(const pt_activation *seen, pt_encoding encoding) {
  double low = (-ldexp(1, encoding.bits - 1) - (double)encoding.zero) * encoding.scale;
  double high = low + (ldexp(1, encoding.bits) - 1) * encoding.scale, noise = 0;
  for (int bin = 0; bin < PT_HISTOGRAM_BINS; bin++) {
    if (seen->histogram[bin] == 0)
      continue;
    double value = fmin(fmax(bin_value(bin), seen->low), seen->high);
    double cut = fmax(fmax(low - value, value - high), 0);
    noise += seen->histogram[bin] *
             (cut * cut + fmin(value * value, encoding.scale * encoding.scale / 12));
  }
  return noise;
}

double pt_activation_sqnr(const pt_activation *seen, pt_encoding encoding) {
  double signal = 0, noise = noise_of(seen, encoding);
  for (int bin = 0; bin < PT_HISTOGRAM_BINS; bin++)
    if (seen->histogram[bin] > 0)
      signal += seen->histogram[bin] * bin_value(bin) * bin_value(bin);
  return pt_sqnr_db(signal, noise);
}

/* `side` is 0 or NEGATIVE. */
static double percentile(const pt_activation *seen, int side) {
  double total = 0, beyond = 0;
  for (int bin = 0; bin < PT_HISTOGRAM_BINS; bin++)
    total += seen->histogram[bin];
  int bin = side + NEGATIVE - 1;
  for (; bin > side; bin--) {
    beyond += seen->histogram[bin];
    if (beyond > (1 - KEPT_SHARE) * total)
      break;
  }
  return bin_value(bin);
}

pt_encoding pt_choose_encoding(const pt_activation *seen, pt_range_method method) {
  if (method == PT_RANGES_PERCENTILE)
    return encoding_over(fmax(percentile(seen, NEGATIVE), seen->low),
                         fmin(percentile(seen, 0), seen->high), seen->bits);
  double ends[] = {seen->low, seen->high};
  pt_encoding best = encoding_over(ends[0], ends[1], seen->bits);
  double least = noise_of(seen, best);
  /* One end at a time moves inwards, for as long as that helps. */
  for (int end = 1; method == PT_RANGES_MSE && end >= 0; end--)
    for (int step = 0; step < CLIP_STEPS && ends[end] != 0; step++) {
      double before = ends[end];
      ends[end] *= CLIP_FACTOR;
      pt_encoding encoding = encoding_over(ends[0], ends[1], seen->bits);
      double noise = noise_of(seen, encoding);
      if (noise >= least) {
        ends[end] = before;
        break;
      }
      best = encoding;
      least = noise;
    }
  return best;
}
