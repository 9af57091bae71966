use std::path::Path;

use dryworld_audit::{Hash, PublicKey, SecretKey};
use dryworld_checklists::evidence::keys;
pub(crate) use dryworld_checklists::evidence::keys::read; // SHIM

use crate::exit::CliError;

pub(crate) fn generate(path: &Path) -> Result<PublicKey, CliError> {
    Ok(keys::generate(path)?)
}

pub(crate) enum SignedContent {
    Trail(Hash),
}

impl SignedContent {
    pub(crate) fn write(self, file: &Path, key: Option<&SecretKey>) -> Result<(), CliError> {
        let Self::Trail(head) = self;
        Ok(keys::SignedContent::Trail(head).write(file, key)?)
    }
}
