tutti_test(drivers Tutti::drivers)
