tutti_test(runtime Tutti::harness)
tutti_manual_example(runtime Tutti::runtime)
