//! `dryworld check air`.
