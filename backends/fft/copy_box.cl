// Copies boxes between two layouts, one work-item for each point. device_transformer.cpp fills the table.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// Axis 0 is the target's fastest. Strides and places are in bytes.
typedef struct {
  long target, source, size[3], to[3], from[3];
  long depth;  // Neighbouring work-items take so many points of axis 1, so that a transposition reads runs
               // too.
  long target_size, source_size, real_size;  // Of a point, and of its parts.
  double scale;
} Copy;

#define COPY(Real, Pair)                                        \
  {                                                             \
    Pair value;                                                 \
    value.y = 0;                                                \
    if (copy->source_size > copy->real_size)                    \
      value = *(global const Pair*)source;                      \
    else                                                        \
      value.x = *(global const Real*)source;                    \
    value.x *= (Real)copy->scale, value.y *= (Real)copy->scale; \
    if (copy->target_size > copy->real_size)                    \
      *(global Pair*)target = value;                            \
    else                                                        \
      *(global Real*)target = value.x;                          \
  }

kernel void NAME(global char* target, long target_offset, global const char* source, long source_offset,
                 global const char* table, long table_offset) {
  global const Copy* copy = (global const Copy*)(table + table_offset) + get_global_id(1);
  const unsigned depth = (unsigned)copy->depth, item = (unsigned)get_global_id(0);
  const unsigned width = (unsigned)copy->size[0], bands = ((unsigned)copy->size[1] + depth - 1) / depth;
  const unsigned column = item / depth, band = column / width;
  const long x = column % width, y = band % bands * depth + item % depth, z = band / bands;
  if (y >= copy->size[1] || z >= copy->size[2]) return;
  target += target_offset + copy->target + x * copy->to[0] + y * copy->to[1] + z * copy->to[2];
  source += source_offset + copy->source + x * copy->from[0] + y * copy->from[1] + z * copy->from[2];
  if (copy->real_size == 8) COPY(double, double2) else COPY(float, float2)
}
