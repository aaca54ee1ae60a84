#pragma once

namespace tutti::bench {

// The host API beside hand-written host code, on the first CUDA and the first OpenCL device.
void print_host_api_cost();

}  // namespace tutti::bench
