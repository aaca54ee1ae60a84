// The kernels that check themselves take one buffer. Its first element counts the checks made, and the element of
// each line whose check fails is set. On a device of the kernel's own language, they check these expectations.
#pragma once

#define CHECK(...)                          \
  do {                                      \
    if (IS_FIRST) ++lines[0];               \
    if (!(__VA_ARGS__)) lines[__LINE__] = 1; \
  } while (0)
#ifndef FENCE
#define FENCE(call) call
#endif
#define NEAR(a, b) CHECK(fabs((float)(a) - (float)(b)) <= 1e-3f * (1 + fabs((float)(b))))
