if(OPENCL_INCLUDE_DIR)
  tutti_test(opencl Tutti::runtime Tutti::drivers)
  set_tests_properties(opencl PROPERTIES SKIP_REGULAR_EXPRESSION "no OpenCL device"
                                         ENVIRONMENT TUTTI_KERNEL_CACHE=${PROJECT_BINARY_DIR}/kernel_cache)
endif()
