#include "tutti/core/synthesis/linear_program.hpp"

#include <coin/Clp_C_Interface.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <vector>

#include "tutti/core/base/errors.hpp"

namespace tutti::synthesis {
namespace {

void* symbol(const char* name) {
  static void* const library = dlopen("libClp.so.1", RTLD_LAZY);
  void* const found = library ? dlsym(library, name) : nullptr;
  if (!found) throw Unavailable(fmt::format("cannot load {} from libClp.so.1, which synthesis needs", name));
  return found;
}

}  // namespace

#define CLP(name) reinterpret_cast<decltype(&Clp_##name)>(symbol("Clp_" #name))

LinearProgram::LinearProgram(std::span<const double> least) : model_(CLP(newModel)()) {
  CLP(setLogLevel)(model_, 0);
  CLP(scaling)(model_, 0);
  const CoinBigIndex start = 0;
  const int rows = static_cast<int>(least.size());
  CLP(loadProblem)
  (model_, 0, rows, &start, nullptr, nullptr, nullptr, nullptr, nullptr, least.data(), nullptr);
}

LinearProgram::~LinearProgram() { CLP(deleteModel)(model_); }

void LinearProgram::add_column(double cost, const std::map<int, double>& by_row) {
  std::vector<int> rows;
  std::vector<double> values;
  for (const auto& [row, value] : by_row) rows.push_back(row), values.push_back(value);
  const CoinBigIndex starts[] = {0, static_cast<CoinBigIndex>(rows.size())};
  CLP(addColumns)(model_, 1, nullptr, nullptr, &cost, starts, rows.data(), values.data());
}

bool LinearProgram::solve() { return CLP(primal)(model_, 0) == 0; }

double LinearProgram::cost() const { return CLP(objectiveValue)(model_); }

std::span<const double> LinearProgram::values() const {
  return {CLP(getColSolution)(model_), static_cast<std::size_t>(CLP(numberColumns)(model_))};
}

std::span<const double> LinearProgram::prices() const {
  return {CLP(getRowPrice)(model_), static_cast<std::size_t>(CLP(numberRows)(model_))};
}

}  // namespace tutti::synthesis
