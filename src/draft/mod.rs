//! Moved to the `dryworld-draft` crate. // SHIM
