# Tests of race detection and planted faults.
