//! Key files, and detached signatures: the signature of `FILE` is in `FILE.sig`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use dryworld_audit::{Hash, KeyError, PublicKey, SecretKey, check_scheme};
use dryworld_input::{InputError, read_text};

use super::{EvidenceError, write_file};

const MAX_KEY_FILE_BYTES: u64 = 1 << 20;

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(super) fn signature_path(file: &Path) -> PathBuf {
    with_suffix(file, ".sig")
}

/// Writes a new secret key to `path`, readable only by its owner, and the public key to `PATH.pub`. Neither file may
/// exist yet.
pub fn generate(path: &Path) -> Result<PublicKey, EvidenceError> {
    let public_path = with_suffix(path, ".pub");
    // It may be the only copy of the key that verifies old signatures.
    if public_path.exists() {
        let message = "it is there already. Choose a new file name.";
        return Err(InputError::for_file(public_path.display(), message).into());
    }
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(EvidenceError::NoRandomness)?;
    let key = SecretKey::from_seed(seed);
    write_secret_key(path, &key).map_err(|error| {
        InputError::for_file(path.display(), format!("cannot write it: {error}. Choose a new file name."))
    })?;
    write_file(&public_path, &format!("{}\n", key.public()))?;
    Ok(key.public())
}

fn write_secret_key(path: &Path, key: &SecretKey) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    writeln!(file, "{}", key.reveal())
}

/// Reads a secret or a public key.
pub fn read<K: FromStr<Err = KeyError>>(path: &Path) -> Result<K, InputError> {
    read_text(path, MAX_KEY_FILE_BYTES)?
        .parse()
        .map_err(|error: KeyError| InputError::for_file(path.display(), error.to_string()))
}

/// The text of `FILE.sig`, if there is one. A signature in a later release's scheme is an error.
pub(super) fn signature_of(file: &Path) -> Result<Option<String>, InputError> {
    let path = signature_path(file);
    let Ok(text) = read_text(&path, MAX_KEY_FILE_BYTES) else { return Ok(None) };
    check_scheme(&text).map_err(|error| InputError::for_file(path.display(), error.to_string()))?;
    Ok(Some(text))
}

/// The content that a detached signature covers. The kind is signed too, so a signature of one kind never verifies
/// as the other.
#[derive(Clone, Copy)]
pub enum SignedContent {
    /// The head of a trail.
    Trail(Hash),
    /// The SHA-256 of an evidence folder's manifest.
    Evidence(Hash),
}

/// The reason why a file does not count as signed by a key. Each variant has the path of the signature file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SignatureFlaw {
    /// The signature is of other content, or by another key.
    #[error("{} is not that key's signature of it.", .0.display())]
    Mismatch(PathBuf),
    /// There is no signature file.
    #[error("it is not signed: there is no {}.", .0.display())]
    Missing(PathBuf),
}

impl SignedContent {
    fn text(self) -> String {
        match self {
            Self::Trail(head) => format!("dryworld trail v1 {head}"),
            Self::Evidence(digest) => format!("dryworld evidence v1 {digest}"),
        }
    }

    /// Writes `FILE.sig`. With no key, it only removes the signature of an earlier file of that name.
    pub fn write(self, file: &Path, key: Option<&SecretKey>) -> Result<(), EvidenceError> {
        let path = signature_path(file);
        let _ = fs::remove_file(&path);
        match key {
            Some(key) => write_file(&path, &format!("{}\n", key.sign(&self.text()))),
            None => Ok(()),
        }
    }

    /// Checks `FILE.sig` against `key`. `None` means that the signature is valid.
    pub(super) fn flaw(self, file: &Path, key: &PublicKey) -> Result<Option<SignatureFlaw>, InputError> {
        Ok(match signature_of(file)? {
            Some(signature) if key.has_signed(&self.text(), signature.trim()) => None,
            Some(_) => Some(SignatureFlaw::Mismatch(signature_path(file))),
            None => Some(SignatureFlaw::Missing(signature_path(file))),
        })
    }
}
