tutti_test(fft Tutti::fft Tutti::harness)
