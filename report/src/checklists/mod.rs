//! Renders the results of the checklists, of `verify` and of `marks`. Every verdict comes from `dryworld_checklists`.
