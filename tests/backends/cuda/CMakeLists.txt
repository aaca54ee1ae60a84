# The runtime's tests on three stand-in GPUs, so that what lies between GPUs runs without any.
add_library(fake_cuda MODULE fake_driver.cpp)
target_link_libraries(fake_cuda PRIVATE Tutti::kernels)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                                           LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(test_runtime fake_cuda)

foreach(ranks processes threads)
  add_test(NAME runtime_cuda_${ranks} COMMAND test_runtime "--source-file=*collectives_test*,*faults_test*"
           "--test-case-exclude=every algorithm gives*,10*,joining*,after its first*,buffers larger*")
  set(variables LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR} TUTTI_NVRTC=libcuda.so.1 TUTTI_KERNEL_CACHE=off
                TUTTI_TEST_BACKEND=cuda TUTTI_TEST_RANKS=${ranks})
  set_tests_properties(runtime_cuda_${ranks} PROPERTIES TIMEOUT 900 ENVIRONMENT "${variables}")
endforeach()
