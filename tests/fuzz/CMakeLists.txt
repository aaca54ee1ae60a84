# Always compiled, so that it keeps up with the readers. `tools/dev fuzz` links it with libFuzzer.
add_library(fuzz_entry OBJECT readers.cpp)
target_link_libraries(fuzz_entry PUBLIC Tutti::calibrate Tutti::translate)
if(TUTTI_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE fuzz_entry)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
endif()
