pub(crate) use dryworld_report::checklists::SandboxReport; // SHIM
