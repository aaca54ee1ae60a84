#include "tutti/backends/mpi/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/processes.hpp"

namespace tutti::mpi {
namespace {

struct Family {
  std::string_view name;
  const char* file;
};
// Intel MPI, MVAPICH and Cray MPICH have MPICH's ABI.
constexpr Family families[] = {
    {"openmpi", "libmpi.so.40"}, {"mpich", "libmpich.so.12"}, {"mpich", "libmpi.so.12"}};

// Python loads MPI privately, so every object is searched. The one that has it is then made global, for the
// module to find.
void* open_loaded_mpi() {
  std::vector<std::string> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* all) {
        static_cast<std::vector<std::string>*>(all)->emplace_back(object->dlpi_name);
        return 0;
      },
      &objects);
  for (const std::string& path : objects) {
    void* object = dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    Dl_info place{};
    const bool has_mpi = object && dladdr(dlsym(object, "PMPI_Comm_split"), &place) != 0;
    if (object) dlclose(object);
    if (has_mpi) return dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  }
  return nullptr;
}

// Beside the drop-in, or on the program's own search path.
void* open_module(const std::string& file) {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(&open_module), &place);
  const std::string own = place.dli_fname;
  void* module = dlopen((own.substr(0, own.rfind('/') + 1) + file).c_str(), RTLD_LAZY);
  return module ? module : dlopen(file.c_str(), RTLD_LAZY);
}

}  // namespace

std::optional<Handle> Constants::type_for(DataType element) const {
  for (const BasicType& type : types)
    if (type.element == element && type.elements == 1) return type.handle;
  return {};
}

std::optional<Handle> Constants::op_for(ReduceOp op) const {
  for (const BasicOp& basic : ops)
    if (basic.op == op) return basic.handle;
  return {};
}

void* find_in_loaded_mpi(const char* symbol) {
  void* library = open_loaded_mpi();
  return library ? dlsym(library, symbol) : nullptr;
}

std::string loaded_family() {
  if (find_in_loaded_mpi("ompi_mpi_comm_world")) return "openmpi";
  const auto get_version =
      reinterpret_cast<int (*)(char*, int*)>(find_in_loaded_mpi("PMPI_Get_library_version"));
  if (!get_version) throw Unavailable("this program has not loaded MPI");
  std::string version(1 << 14, '\0');
  int length = 0;
  get_version(version.data(), &length);
  for (const char* name : {"MPICH", "MVAPICH", "Intel(R) MPI"})
    if (version.find(name) != std::string::npos) return "mpich";
  throw Unavailable("this MPI has the ABI of neither Open MPI nor MPICH");
}

Library& loaded_library() {
  static Library& library = []() -> Library& {
    const std::string family = loaded_family();
    void* module = open_module(fmt::format("libtutti_{}.so", family));
    if (!module) throw Unavailable(fmt::format("this build has no support for {}: {}", family, dlerror()));
    return *reinterpret_cast<Library* (*)()>(dlsym(module, "tutti_mpi_library"))();
  }();
  return library;
}

Library& load_library() {
  if (open_loaded_mpi()) return loaded_library();
  const std::optional<Launch> launch = find_launch();
  const std::string wanted = launch ? launch->mpi : chosen_mpi();
  if (wanted == "none") throw Unavailable("TUTTI_MPI is none");
  for (const Family& family : families)
    if ((wanted.empty() || wanted == family.name) && dlopen(family.file, RTLD_LAZY | RTLD_GLOBAL))
      return loaded_library();
  throw Unavailable(
      fmt::format("cannot load {}: {}", wanted.empty() ? "Open MPI or MPICH" : wanted, dlerror()));
}

}  // namespace tutti::mpi
