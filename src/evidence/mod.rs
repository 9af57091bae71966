pub(crate) use dryworld_checklists::evidence::{EARLIER, check_version, files, made_at}; // SHIM
