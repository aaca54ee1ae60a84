# FFTW is under the GPL, so nothing but the FFT's own programs links this library.
option(TUTTI_FFT "Build the FFT library, which links FFTW" ON)
pkg_check_modules(fftw fftw3 fftw3f)
if(NOT TUTTI_FFT OR NOT fftw_FOUND)
  message(STATUS "No FFTW: building without the FFT library")
  return()
endif()
tutti_library(fft backends *.cpp)
target_link_libraries(tutti_fft PUBLIC Tutti::runtime PRIVATE Tutti::drivers ${fftw_LINK_LIBRARIES})
target_include_directories(tutti_fft SYSTEM PRIVATE ${fftw_INCLUDE_DIRS})
target_compile_options(tutti_fft PRIVATE -fopenmp-simd)
tutti_device_kernel(tutti_fft copy_box copy_box.cl FLAGS -O0)  # The translator lacks what optimised divisions become.

find_path(VKFFT_INCLUDE_DIR vkFFT.h)
if(VKFFT_INCLUDE_DIR AND OPENCL_INCLUDE_DIR)
  target_include_directories(tutti_fft SYSTEM PRIVATE ${VKFFT_INCLUDE_DIR})
  # It only writes kernels, and optimising it would take minutes.
  set_source_files_properties(vkfft.cpp PROPERTIES COMPILE_DEFINITIONS TUTTI_VKFFT COMPILE_OPTIONS -O0)
  set_target_properties(tutti_fft PROPERTIES HAS_VKFFT ON)
endif()
