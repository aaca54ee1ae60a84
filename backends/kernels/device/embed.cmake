# Writes STEM.cpp, which holds the kernel NAME as the text of STEM.cl, and as MODULE if there is one.
file(READ ${STEM}.cl text)
if(MODULE)
  file(READ ${MODULE} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" module "${digits}")
endif()
file(WRITE ${STEM}.cpp "#include \"tutti/backends/device/stream.hpp\"
namespace tutti {
alignas(4) static const std::uint8_t spirv[] = \"${module}\";
extern constinit const DeviceKernel ${NAME}_kernel{\"${NAME}\", R\"kernel(${text})kernel\", {spirv, sizeof spirv - 1}};
}
")
