// The GPU's loop around codec.h: one work-item for each lane. NAME is `encode` or `decode`. device_coder.cpp
// fills the table.
#include "../codec.h"

typedef struct {
  long target, source, count, type, wire, bits;
} Segment;

kernel void NAME(global char* target, long target_offset, global const char* source, long source_offset,
                 global const char* table, long table_offset) {
  global const Segment* segment = (global const Segment*)(table + table_offset) + get_global_id(1);
  const int type = (int)segment->type, wire = (int)segment->wire, bits = (int)segment->bits;
  const long index = get_global_id(0) / TUTTI_LANES, first = index * TUTTI_TILE,
             left = segment->count - first;
  if (left <= 0) return;
  const int lane = (int)(get_global_id(0) % TUTTI_LANES);
  const long values = first * (type == TUTTI_DATA_FLOAT64 ? 8 : type == TUTTI_DATA_FLOAT32 ? 4 : 2);
  const long words = index * tutti_tile_words(wire, bits) * 4;
  target += target_offset + segment->target;
  source += source_offset + segment->source;
  const tutti_tile tile = tutti_tile_of(type, wire, bits, left < TUTTI_TILE ? (int)left : TUTTI_TILE, lane);
#ifdef ENCODES
  tutti_encode(tile, (global unsigned*)(target + words), source + values);
#else
  tutti_decode(tile, target + values, (global const unsigned*)(source + words));
#endif
}
