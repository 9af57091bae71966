//! `dryworld check assay`.
