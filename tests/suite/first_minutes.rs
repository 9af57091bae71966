//! `dryworld init`, the schemas, the completions and the TypeScript helper.
