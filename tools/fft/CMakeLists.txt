# A program of its own, so that `tutti` does not link FFTW.
add_executable(tutti-fft main.cpp trial.cpp)
tutti_warnings(tutti-fft)
target_link_libraries(tutti-fft PRIVATE Tutti::fft Tutti::harness Tutti::mpi)
target_include_directories(tutti-fft SYSTEM PRIVATE ${fftw_INCLUDE_DIRS})
