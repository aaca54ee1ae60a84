// The wire formats' codecs, in the common subset of C++, OpenCL C 1.2 and CUDA C, so that all devices make
// the same bits.
//
// A tile of up to 512 values is read as 32 rows of up to 16 lanes. Each lane is one group: it has its own
// scale, and packs its 32 codes into `bits` words. Lanes never talk to each other, and neighbouring lanes
// touch neighbouring memory. So a lane is one element of a vector on the host, and one work-item on a GPU.
//
//   word w of lane l    words[w * lanes + l]
//   scale of lane l     the l-th 16 bits after them; the casts have none
//
// A scale is the lane's largest finite magnitude, rounded up to 4 bits of fraction. Its 12 bits of exponent
// cover every double, subnormals included. Fixed point keeps three codes for the infinities and NaN.
#ifndef TUTTI_KERNELS_CODEC_H
#define TUTTI_KERNELS_CODEC_H

#include "elements.h"

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__) || defined(__CUDACC__)
#ifdef __CUDACC__
#define TUTTI_MEMORY
#define TUTTI_BITS_OF_DOUBLE(number) ((unsigned long)__double_as_longlong(number))
#define TUTTI_DOUBLE_OF(bits) __longlong_as_double((long long)(bits))
#else
#define TUTTI_MEMORY global
#define TUTTI_BITS_OF_DOUBLE(number) as_ulong(number)
#define TUTTI_DOUBLE_OF(bits) as_double((ulong)(bits))
#endif
#define TUTTI_HELD_LANES 1
#define TUTTI_EACH_LANE for (int held = 0; held < 1; ++held)
#define TUTTI_EACH_ROW _Pragma("unroll") for (int row = 0; row < TUTTI_ROWS; ++row)
#else
#define TUTTI_MEMORY
#define TUTTI_BITS_OF_DOUBLE(number) __builtin_bit_cast(unsigned long, number)
#define TUTTI_DOUBLE_OF(bits) __builtin_bit_cast(double, (unsigned long)(bits))
#define TUTTI_HELD_LANES TUTTI_LANES
#define TUTTI_EACH_LANE _Pragma("omp simd") for (int held = 0; held < TUTTI_LANES; ++held)
#define TUTTI_EACH_ROW for (int row = 0; row < TUTTI_ROWS; ++row)
#endif

#define TUTTI_ROWS 32
#define TUTTI_LANES 16
#define TUTTI_TILE (TUTTI_ROWS * TUTTI_LANES)

// The values of tutti::DataType and tutti::Wire::Kind.
#define TUTTI_DATA_FLOAT32 0
#define TUTTI_DATA_FLOAT64 1
#define TUTTI_DATA_FLOAT16 2
#define TUTTI_WIRE_FLOAT32 1
#define TUTTI_WIRE_BFLOAT16 2
#define TUTTI_WIRE_FLOAT16 3
#define TUTTI_WIRE_FIXED 4

#define TUTTI_SIGN (1UL << 63)
#define TUTTI_INFINITY (0x7ffUL << 52)

// One tile, and the first of the lanes that the caller works on.
typedef struct {
  int type, wire, bits;
  int count, lanes;
  int lane;
} tutti_tile;

// The bits of the held lanes that have not yet filled a word.
typedef struct {
  unsigned long pending[TUTTI_HELD_LANES];
  int filled, word;
} tutti_packer;

TUTTI_ELEMENT tutti_tile tutti_tile_of(int type, int wire, int bits, int count, int lane) {
  const tutti_tile tile = {type, wire, bits, count, (count + TUTTI_ROWS - 1) / TUTTI_ROWS, lane};
  return tile;
}

TUTTI_ELEMENT int tutti_tile_words(int wire, int bits) {
  return TUTTI_LANES * bits + (wire >= TUTTI_WIRE_FLOAT16 ? TUTTI_LANES / 2 : 0);
}

#define TUTTI_LANE (tile.lane + held)
#define TUTTI_INDEX (row * tile.lanes + TUTTI_LANE)
#define TUTTI_HAS_LANE (tile.count == TUTTI_TILE || TUTTI_LANE < tile.lanes)
#define TUTTI_HAS_VALUE (tile.count == TUTTI_TILE || (TUTTI_LANE < tile.lanes && TUTTI_INDEX < tile.count))

TUTTI_ELEMENT double tutti_magnitude(double x) {
  return TUTTI_DOUBLE_OF(TUTTI_BITS_OF_DOUBLE(x) & ~TUTTI_SIGN);
}

TUTTI_ELEMENT double tutti_signed_like(double x, double magnitude) {
  return TUTTI_DOUBLE_OF((TUTTI_BITS_OF_DOUBLE(x) & TUTTI_SIGN) | TUTTI_BITS_OF_DOUBLE(magnitude));
}

TUTTI_ELEMENT double tutti_clamped(double x, double limit) {
  const double below = x < limit ? x : limit;
  return below > -limit ? below : -limit;
}

// The exponent has a bias of 1087. float16 gets a power of two, which changes no value that it can hold.
TUTTI_ELEMENT unsigned long tutti_scale_for(double largest, int wire) {
  const unsigned long raised = TUTTI_BITS_OF_DOUBLE(largest * 0x1p64);
  const unsigned long bits = largest < 1 ? raised : TUTTI_BITS_OF_DOUBLE(largest) + (64UL << 52);
  const unsigned long dropped = (1UL << (wire == TUTTI_WIRE_FLOAT16 ? 52 : 48)) - 1;
  return ((bits + dropped) & ~dropped) >> 48;
}

// Values and scale are both moved 2^200 towards 1, so that neither a scale nor its reciprocal overflows.
TUTTI_ELEMENT long tutti_shift_of(unsigned long scale) {
  return (long)scale < 1087 * 16 ? 200L << 52 : -(200L << 52);
}

TUTTI_ELEMENT double tutti_shifted(unsigned long scale) {
  return TUTTI_DOUBLE_OF((scale << 48) - (64UL << 52) + (unsigned long)tutti_shift_of(scale));
}

TUTTI_ELEMENT double tutti_power_of(long shift) { return TUTTI_DOUBLE_OF((1023L << 52) + shift); }

// What a value as large as the scale becomes.
TUTTI_ELEMENT double tutti_levels(tutti_tile tile) {
  return tile.wire == TUTTI_WIRE_FLOAT16 ? 0x1p15 : (double)((1L << (tile.bits - 1)) - 2);
}

// Adding this rounds to an integer, and leaves it in the low bits as an offset from the middle code.
TUTTI_ELEMENT double tutti_rounder(tutti_tile tile) { return 0x1p52 + (double)(1L << (tile.bits - 1)); }

// Appends bits `from` to `from + width` of each code, at most 32.
TUTTI_ELEMENT void tutti_put(tutti_tile tile, tutti_packer* packer, TUTTI_MEMORY unsigned* words,
                             const unsigned long* codes, int from, int width) {
  const int filled = packer->filled;
  TUTTI_MEMORY unsigned* row = words + packer->word * tile.lanes;
  TUTTI_EACH_LANE packer->pending[held] |= (codes[held] >> from & ((1UL << width) - 1)) << filled;
  packer->filled = (filled + width) % 32;
  if (filled + width < 32) return;
  TUTTI_EACH_LANE {
    if (TUTTI_HAS_LANE) row[TUTTI_LANE] = (unsigned)packer->pending[held];
    packer->pending[held] >>= 32;
  }
  ++packer->word;
}

// The reverse. No load waits for another, which is what keeps a GPU's memory busy.
TUTTI_ELEMENT unsigned long tutti_bits_at(tutti_tile tile, TUTTI_MEMORY const unsigned* words, int held,
                                          int at, int width) {
  if (!TUTTI_HAS_LANE) return 0;
  const unsigned long low = words[(at >> 5) * tile.lanes + TUTTI_LANE],
                      high = words[((at + width - 1) >> 5) * tile.lanes + TUTTI_LANE];
  return (high << 32 | low) >> (at & 31) & ((1UL << width) - 1);
}

#define TUTTI_FOR_TYPE(ACTION)              \
  if (tile.type == TUTTI_DATA_FLOAT64)      \
    ACTION(float64)                         \
  else if (tile.type == TUTTI_DATA_FLOAT32) \
    ACTION(float32)                         \
  else if (tile.type == TUTTI_DATA_FLOAT16) \
    ACTION(float16)                         \
  else                                      \
    ACTION(bfloat16)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and statements.
#define TUTTI_LOAD(T)                                                                                  \
  {                                                                                                    \
    TUTTI_EACH_ROW TUTTI_EACH_LANE x[row][held] =                                                      \
        TUTTI_HAS_VALUE ? tutti_widen_##T(((TUTTI_MEMORY const tutti_##T*)values)[TUTTI_INDEX]) : 0.0; \
  }

#define TUTTI_STORE(T)                                                                                  \
  {                                                                                                     \
    TUTTI_EACH_ROW TUTTI_EACH_LANE if (TUTTI_HAS_VALUE)((TUTTI_MEMORY tutti_##T*)values)[TUTTI_INDEX] = \
        tutti_narrow_##T((tutti_wide_##T)x[row][held]);                                                 \
  }

// `step` makes `code` from `value`.
#define TUTTI_PACK(width, step)                                                    \
  TUTTI_EACH_ROW {                                                                 \
    unsigned long codes[TUTTI_HELD_LANES];                                         \
    TUTTI_EACH_LANE {                                                              \
      const double value = x[row][held];                                           \
      unsigned long code;                                                          \
      step;                                                                        \
      codes[held] = code;                                                          \
    }                                                                              \
    tutti_put(tile, &packer, words, codes, 0, width < 32 ? width : 32);            \
    if (width > 32) tutti_put(tile, &packer, words, codes, 32, (width - 32) & 31); \
  }

// `step` makes `value` from `code`. `high` says whether that has more than 32 bits.
#define TUTTI_UNPACK(width, high, step)                                                    \
  TUTTI_EACH_ROW TUTTI_EACH_LANE {                                                         \
    const unsigned long code =                                                             \
        tutti_bits_at(tile, words, held, row * width, high ? 32 : width) |                 \
        (high ? tutti_bits_at(tile, words, held, row * width + 32, width - 32) << 32 : 0); \
    double value;                                                                          \
    step;                                                                                  \
    x[row][held] = value;                                                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

TUTTI_ELEMENT unsigned long tutti_fixed_code(double value, double scaled, double levels, double rounder) {
  const double special = value != value ? -levels - 2 : tutti_signed_like(value, levels + 1);
  const double finite = tutti_clamped(scaled, levels);
  return TUTTI_BITS_OF_DOUBLE((tutti_magnitude(value) < TUTTI_DOUBLE_OF(TUTTI_INFINITY) ? finite : special) +
                              rounder);
}

TUTTI_ELEMENT double tutti_fixed_value(double level, double finite, double levels) {
  const double infinite = tutti_signed_like(level, TUTTI_DOUBLE_OF(TUTTI_INFINITY));
  const double special = level < -levels - 1 ? TUTTI_DOUBLE_OF(0xfffUL << 51) : infinite;
  return tutti_magnitude(level) > levels ? special : finite;
}

TUTTI_ELEMENT void tutti_encode(tutti_tile tile, TUTTI_MEMORY unsigned* words,
                                TUTTI_MEMORY const void* values) {
  double x[TUTTI_ROWS][TUTTI_HELD_LANES];
  TUTTI_FOR_TYPE(TUTTI_LOAD)
  tutti_packer packer = {{0}, 0, 0};
  if (tile.wire == TUTTI_WIRE_FLOAT32) {
    TUTTI_PACK(32, code = TUTTI_BITS_OF((float)value))
    return;
  }
  if (tile.wire == TUTTI_WIRE_BFLOAT16) {
    TUTTI_PACK(16, code = tutti_narrow_bfloat16((float)value))
    return;
  }

  double largest[TUTTI_HELD_LANES], shift[TUTTI_HELD_LANES], factor[TUTTI_HELD_LANES];
  TUTTI_EACH_LANE largest[held] = 0;
  TUTTI_EACH_ROW TUTTI_EACH_LANE {
    const double magnitude = tutti_magnitude(x[row][held]);
    const double finite = magnitude < TUTTI_DOUBLE_OF(TUTTI_INFINITY) ? magnitude : 0;
    largest[held] = finite > largest[held] ? finite : largest[held];
  }
  const double levels = tutti_levels(tile), rounder = tutti_rounder(tile);
  TUTTI_MEMORY unsigned short* scales = (TUTTI_MEMORY unsigned short*)(words + tile.bits * tile.lanes);
  TUTTI_EACH_LANE {
    const unsigned long scale = tutti_scale_for(largest[held], tile.wire);
    // An idle lane fills the last word.
    if (TUTTI_HAS_LANE || TUTTI_LANE < tile.lanes + tile.lanes % 2)
      scales[TUTTI_LANE] = (unsigned short)scale;
    shift[held] = tutti_power_of(tutti_shift_of(scale));
    factor[held] = levels / tutti_shifted(scale);
  }
  if (tile.wire == TUTTI_WIRE_FLOAT16) {
    TUTTI_PACK(16, code = tutti_narrow_float16((float)(value * shift[held] * factor[held])))
  } else {
    TUTTI_PACK(tile.bits, code = tutti_fixed_code(value, value * shift[held] * factor[held], levels, rounder))
  }
}

TUTTI_ELEMENT void tutti_decode(tutti_tile tile, TUTTI_MEMORY void* values,
                                TUTTI_MEMORY const unsigned* words) {
  double x[TUTTI_ROWS][TUTTI_HELD_LANES];
  if (tile.wire == TUTTI_WIRE_FLOAT32) {
    TUTTI_UNPACK(32, 0, value = TUTTI_FLOAT_OF((unsigned)code))
  } else if (tile.wire == TUTTI_WIRE_BFLOAT16) {
    TUTTI_UNPACK(16, 0, value = tutti_widen_bfloat16((tutti_bfloat16)code))
  } else {
    const double levels = tutti_levels(tile), rounder = tutti_rounder(tile);
    // A scale was rounded up, and must not take a finite value past the largest of its type.
    const double most = tile.type == TUTTI_DATA_FLOAT64   ? 0x1.fffffffffffffp1023
                        : tile.type == TUTTI_DATA_FLOAT32 ? 0x1.fffffep127
                        : tile.type == TUTTI_DATA_FLOAT16 ? 0x1.ffcp15
                                                          : 0x1.fep127;
    TUTTI_MEMORY const unsigned short* scales =
        (TUTTI_MEMORY const unsigned short*)(words + tile.bits * tile.lanes);
    double step[TUTTI_HELD_LANES], limit[TUTTI_HELD_LANES], shift[TUTTI_HELD_LANES];
    TUTTI_EACH_LANE {
      const unsigned long scale = TUTTI_HAS_LANE ? scales[TUTTI_LANE] : 0;
      step[held] = tutti_shifted(scale) / levels;
      limit[held] = most * tutti_power_of(tutti_shift_of(scale));
      shift[held] = tutti_power_of(-tutti_shift_of(scale));
    }
#define TUTTI_RESTORED tutti_clamped(level* step[held], limit[held]) * shift[held]
#define TUTTI_FROM_FIXED                                                \
  const double level = TUTTI_DOUBLE_OF(code | 0x433UL << 52) - rounder; \
  value = tutti_fixed_value(level, TUTTI_RESTORED, levels)
    if (tile.wire == TUTTI_WIRE_FLOAT16) {
      TUTTI_UNPACK(16, 0, const double level = tutti_widen_float16((tutti_float16)code);
                   const double finite = TUTTI_RESTORED;
                   value = tutti_magnitude(level) <= levels ? finite : level)
    } else if (tile.bits > 32) {
      TUTTI_UNPACK(tile.bits, 1, TUTTI_FROM_FIXED)
    } else {
      TUTTI_UNPACK(tile.bits, 0, TUTTI_FROM_FIXED)
    }
  }
  TUTTI_FOR_TYPE(TUTTI_STORE)
}

#endif
