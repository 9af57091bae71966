//! Ed25519 keys and detached signatures, written as hex.
//!
//! This is version 1 of their format, which has no version prefix. A key or a signature of a later version
//! starts with `v2:`, `v3:` and so on.

use std::fmt;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

const PUBLIC_PREFIX: &str = "ed25519:";
const SECRET_PREFIX: &str = "ed25519-secret:";

/// Why text is not a key or a signature that can be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    /// A public key was expected, and the text is not one.
    #[error(
        "this is not a public key. Use the line starting `{PUBLIC_PREFIX}` that `dryworld keygen` prints and saves as FILE.pub."
    )]
    NotPublic,
    /// A secret key was expected, and the text is not one.
    #[error("this is not a secret key. Use the FILE that `dryworld keygen FILE` writes, and not FILE.pub.")]
    NotSecret,
    /// A later release wrote it.
    #[error("this is version {0} of keys and signatures, and this dryworld reads up to 1. Upgrade dryworld.")]
    Newer(u64),
}

/// Refuses the text of a key or a signature from a later release.
pub fn check_scheme(text: &str) -> Result<(), KeyError> {
    let stated = text.trim().strip_prefix('v').and_then(|rest| rest.split_once(':')?.0.parse().ok());
    match stated {
        Some(version) if version > 1 => Err(KeyError::Newer(version)),
        _ => Ok(()),
    }
}

/// An Ed25519 secret key, which makes signatures.
pub struct SecretKey(SigningKey);

/// An Ed25519 public key, which verifies signatures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl SecretKey {
    /// Derives a key from 32 random bytes.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// The secret as text, in the form in which its file stores it.
    pub fn reveal(&self) -> String {
        format!("{SECRET_PREFIX}{}", hex(self.0.as_bytes()))
    }

    /// The matching public key.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// Signs `text`, and returns the signature in hex.
    pub fn sign(&self, text: &str) -> String {
        hex(&self.0.sign(text.as_bytes()).to_bytes())
    }
}

impl PublicKey {
    /// Whether `signature` is a valid signature of `text` by this key.
    pub fn has_signed(&self, text: &str, signature: &str) -> bool {
        unhex(signature).is_some_and(|bytes| {
            self.0.verify_strict(text.as_bytes(), &Signature::from_bytes(&bytes)).is_ok()
        })
    }
}

impl FromStr for SecretKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        check_scheme(text)?;
        text.trim()
            .strip_prefix(SECRET_PREFIX)
            .and_then(unhex)
            .map(Self::from_seed)
            .ok_or(KeyError::NotSecret)
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        check_scheme(text)?;
        let bytes = text.trim().strip_prefix(PUBLIC_PREFIX).and_then(unhex);
        bytes.and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok()).map(Self).ok_or(KeyError::NotPublic)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC_PREFIX}{}", hex(self.0.as_bytes()))
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn unhex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte).collect::<Option<Vec<u8>>>()?.try_into().ok()
}
