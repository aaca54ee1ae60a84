#include "tutti/backends/fft/fftw.hpp"

#include <fftw3.h>

#include <cstring>
#include <mutex>

#include "tutti/core/base/errors.hpp"

namespace tutti::fft {
namespace {

// Only running a plan is safe from several threads.
std::mutex planner;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define TUTTI_FFTW(Name, prefix, RealType)                               \
  struct Name {                                                          \
    using Real = RealType;                                               \
    using Complex = prefix##_complex;                                    \
    using Plan = prefix##_plan;                                          \
    static constexpr auto plan = prefix##_plan_guru64_dft;               \
    static constexpr auto plan_from_real = prefix##_plan_guru64_dft_r2c; \
    static constexpr auto plan_to_real = prefix##_plan_guru64_dft_c2r;   \
    static constexpr auto run = prefix##_execute_dft;                    \
    static constexpr auto run_from_real = prefix##_execute_dft_r2c;      \
    static constexpr auto run_to_real = prefix##_execute_dft_c2r;        \
    static constexpr auto destroy = prefix##_destroy_plan;               \
  };
// NOLINTEND(bugprone-macro-parentheses)
TUTTI_FFTW(Double, fftw, double)
TUTTI_FFTW(Single, fftwf, float)

template <class Api>
std::shared_ptr<void> make_plan(Lines::Kind kind, fftw_iodim64 line, fftw_iodim64 lines, unsigned flags) {
  using Complex = typename Api::Complex;
  using Real = typename Api::Real;
  const auto room = [&](std::ptrdiff_t between_points, std::ptrdiff_t between_lines) {
    return zeroed_memory((line.n * between_points + (lines.n - 1) * between_lines) *
                         std::int64_t{sizeof(Complex)});
  };
  const std::shared_ptr<void> input = room(line.is, lines.is), output = room(line.os, lines.os);
  auto *in = static_cast<Complex*>(input.get()), *out = static_cast<Complex*>(output.get());
  const std::lock_guard lock(planner);
  const typename Api::Plan plan =
      kind == Lines::Kind::from_real
          ? Api::plan_from_real(1, &line, 1, &lines, static_cast<Real*>(input.get()), out, flags)
      : kind == Lines::Kind::to_real
          ? Api::plan_to_real(1, &line, 1, &lines, in, static_cast<Real*>(output.get()), flags)
          : Api::plan(1, &line, 1, &lines, in, out,
                      kind == Lines::Kind::forward ? FFTW_FORWARD : FFTW_BACKWARD, flags);
  if (!plan) throw NotApplicable("FFTW has no plan for this transform");
  return {plan, [](typename Api::Plan owned) {
            const std::lock_guard destroying(planner);
            Api::destroy(owned);
          }};
}

template <class Api>
void run_plan(Lines::Kind kind, void* any_plan, void* input, void* output) {
  using Complex = typename Api::Complex;
  using Real = typename Api::Real;
  const auto plan = static_cast<typename Api::Plan>(any_plan);
  if (kind == Lines::Kind::from_real)
    Api::run_from_real(plan, static_cast<Real*>(input), static_cast<Complex*>(output));
  else if (kind == Lines::Kind::to_real)
    Api::run_to_real(plan, static_cast<Complex*>(input), static_cast<Real*>(output));
  else
    Api::run(plan, static_cast<Complex*>(input), static_cast<Complex*>(output));
}

}  // namespace

std::shared_ptr<std::byte> zeroed_memory(std::int64_t size) {
  constexpr std::align_val_t line{64};
  return {static_cast<std::byte*>(std::memset(operator new(size, line), 0, size)),
          [](std::byte* data) { operator delete(data, line); }};
}

Lines::Lines(Kind kind, DataType type, std::int64_t length, std::int64_t lines, Spacing input, Spacing output,
             Planning planning)
    : kind_(kind),
      type_(type),
      plan_((type == DataType::float64
                 ? make_plan<Double>
                 : make_plan<Single>)(kind, {length, input.points, output.points},
                                      {lines, input.lines, output.lines},
                                      planning == Planning::measure ? FFTW_MEASURE : FFTW_ESTIMATE)) {}

void Lines::run(std::byte* input, std::byte* output) const {
  (type_ == DataType::float64 ? run_plan<Double> : run_plan<Single>)(kind_, plan_.get(), input, output);
}

}  // namespace tutti::fft
