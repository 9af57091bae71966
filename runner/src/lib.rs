//! Runs an agent many times: sweeps, fuzzing, replays and comparisons, and the store that keeps the runs.
