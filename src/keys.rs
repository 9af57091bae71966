//! Key files, and the detached signatures of files.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use dryworld_audit::{Hash, KeyError, PublicKey, SecretKey, check_scheme};
use dryworld_input::{InputError, read_text};

use crate::exit::CliError;
use crate::output::write_output;

const MAX_KEY_FILE_BYTES: u64 = 1 << 20;

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn signature_path(file: &Path) -> PathBuf {
    with_suffix(file, ".sig")
}

/// Writes a new secret key that only its owner can read, and its public half beside it.
pub(crate) fn generate(path: &Path) -> Result<PublicKey, CliError> {
    let public = with_suffix(path, ".pub");
    // It may be the only copy of the key that old signatures need.
    if public.exists() {
        return Err(
            InputError::for_file(public.display(), "it is there already. Choose a new file name.").into()
        );
    }
    let mut seed = [0; 32];
    getrandom::fill(&mut seed)
        .map_err(|error| CliError::NotJudged(format!("this machine gives no randomness: {error}")))?;
    let key = SecretKey::from_seed(seed);
    let create = || File::options().write(true).create_new(true).mode(0o600).open(path);
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| writeln!(create()?, "{}", key.reveal()));
    written.map_err(|error| {
        InputError::for_file(path.display(), format!("cannot write it: {error}. Choose a new file name."))
    })?;
    write_output(&public, &format!("{}\n", key.public())).map(|()| key.public())
}

/// Reads a secret or a public key.
pub(crate) fn read<K: FromStr<Err = KeyError>>(path: &Path) -> Result<K, InputError> {
    read_text(path, MAX_KEY_FILE_BYTES)?
        .parse()
        .map_err(|error: KeyError| InputError::for_file(path.display(), error.to_string()))
}

/// The text of `FILE.sig`, if there is one. One from a later release is refused.
pub(crate) fn signature_of(file: &Path) -> Result<Option<String>, InputError> {
    let path = signature_path(file);
    let Ok(text) = read_text(&path, MAX_KEY_FILE_BYTES) else { return Ok(None) };
    check_scheme(&text).map_err(|error| InputError::for_file(path.display(), error.to_string()))?;
    Ok(Some(text))
}

/// What is signed: the sort of thing, and a trail's head or another file's SHA-256.
#[derive(Clone, Copy)]
pub(crate) enum SignedContent {
    Trail(Hash),
    Evidence(Hash),
}

impl SignedContent {
    fn text(self) -> String {
        match self {
            Self::Trail(head) => format!("dryworld trail v1 {head}"),
            Self::Evidence(digest) => format!("dryworld evidence v1 {digest}"),
        }
    }

    /// Writes `FILE.sig`. With no key it removes any that an earlier file of that name had.
    pub(crate) fn write(self, file: &Path, key: Option<&SecretKey>) -> Result<(), CliError> {
        let path = signature_path(file);
        let _ = fs::remove_file(&path);
        key.map_or(Ok(()), |key| write_output(&path, &format!("{}\n", key.sign(&self.text()))))
    }

    /// What is wrong with `FILE.sig`, if anything.
    pub(crate) fn flaw(self, file: &Path, key: &PublicKey) -> Result<Option<String>, InputError> {
        let path = signature_path(file);
        Ok(match signature_of(file)? {
            Some(signature) if key.has_signed(&self.text(), signature.trim()) => None,
            Some(_) => Some(format!("{} is not that key's signature of it.", path.display())),
            None => Some(format!("it is not signed: there is no {}.", path.display())),
        })
    }
}
