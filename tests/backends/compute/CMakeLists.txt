add_subdirectory(${PROJECT_SOURCE_DIR}/tools/bench/kernels ${PROJECT_BINARY_DIR}/tools/bench/kernels)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/vector_add vector_add)
find_library(POCL_LIBRARY libpocl.so.2)
if(NOT OPENCL_INCLUDE_DIR OR NOT POCL_LIBRARY)
  message(WARNING "No OpenCL headers or PoCL: leaving out the tests of the host API")
  return()
endif()

tutti_test(compute tutti_demonstrations)
target_compile_definitions(test_compute PRIVATE TUTTI_TEST_KERNELS="tests/backends/compute/kernels")
set(cache TUTTI_KERNEL_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)
set_tests_properties(compute PROPERTIES ENVIRONMENT ${cache})
add_test(NAME vector_add COMMAND vector_add)
set_tests_properties(vector_add PROPERTIES ENVIRONMENT "${cache};POCL_DEVICES=pthread pthread"
                     PASS_REGULAR_EXPRESSION "^3 \\.\\.\\. 3\n$")

# The same tests, where Level Zero has the only devices.
if(NOT TARGET ze_tutti_test OR NOT TARGET Tutti::level_zero OR NOT OCLOC)
  return()
endif()
set(only_level_zero ${cache} OCL_ICD_VENDORS=${CMAKE_CURRENT_SOURCE_DIR}/kernels CUDA_VISIBLE_DEVICES=
    ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1)
add_test(NAME compute_level_zero COMMAND test_compute --source-file-exclude=*order_test* --test-case-exclude=*subset*,*source*,*accepts*
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(compute_level_zero PROPERTIES TIMEOUT 900 ENVIRONMENT
  "${only_level_zero};ZE_ENABLE_ALT_DRIVERS=$<TARGET_FILE:ze_tutti_test>;TUTTI_ZE_DRIVER=cards=1,spirv_minor=4,fail_leaks=1;POCL_DEVICES=basic")

if(INTEL_GPU_DRIVER)  # It writes traces into the working folder.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/traces)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_BINARY_DIR}/traces/tests SYMBOLIC)
  add_test(NAME compute_intel_driver COMMAND test_compute --test-case=*accepts* WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/traces)
  set(without_gpu NEOReadDebugKeys=1 SetCommandStreamReceiver=1 ProductFamilyOverride=pvc HardwareInfoOverride=4x16x8
      CreateMultipleRootDevices=1 CreateMultipleSubDevices=2)
  set_tests_properties(compute_intel_driver PROPERTIES TIMEOUT 900 ENVIRONMENT
                       "${only_level_zero};${without_gpu};ZE_ENABLE_ALT_DRIVERS=${INTEL_GPU_DRIVER}")
endif()
