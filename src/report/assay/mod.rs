//! Moved to `dryworld_report::checklists`. // SHIM
