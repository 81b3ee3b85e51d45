"""Programs that the tests start under mpiexec."""
