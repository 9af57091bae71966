//! Verifies one audit trail in a file: its hash chain, its head and its signature.

use std::io::BufReader;
use std::path::Path;

use dryworld_audit::{Hash, LIVE_LABEL, PublicKey, TrailDefect, VerifiedTrail, VerifyError, verify};
use dryworld_gateway::WholeTrail;
use dryworld_input::InputError;

use super::keys::{SignatureFlaw, SignedContent};
use crate::Verdict;

/// The result of verifying a trail file.
pub enum TrailInspection {
    /// The hash chain is broken.
    BrokenChain(VerifyError),
    /// Every row follows the one before it, and the further checks found this.
    IntactChain(VerifiedTrail, TrailFinding),
}

/// The finding on a trail whose hash chain is intact, from checking its end, head and signature.
pub enum TrailFinding {
    /// A key was given, and the trail is not signed by it.
    NotSigned(SignatureFlaw),
    /// The trail of a run lacks its closing row.
    Truncated,
    /// A head was given, and the trail has another.
    WrongHead,
    /// It is a live trail or a guard's log, and has no closing row yet.
    StillOpen,
    /// It is closed, and ends at the head that was given.
    MatchesHead,
    /// It is closed, and is signed by the key that was given.
    Signed,
    /// It is closed, but with no head or key to compare, it could have been rewritten from start to end.
    Unanchored,
}

impl TrailInspection {
    /// Whether the trail can be trusted. This is not the verdict of the run that it records.
    pub fn verdict(&self) -> Verdict {
        let Self::IntactChain(_, finding) = self else { return Verdict::Failed };
        match finding {
            TrailFinding::NotSigned(_) | TrailFinding::Truncated | TrailFinding::WrongHead => Verdict::Failed,
            TrailFinding::StillOpen => Verdict::NotJudged,
            TrailFinding::MatchesHead | TrailFinding::Signed | TrailFinding::Unanchored => Verdict::Passed,
        }
    }
}

/// Verifies the trail at `path`, with the sealed segments that it continues. It must end at `head` and be signed by `key`, where those are given. A file that
/// cannot be read, or is from a later release, is an error and not a broken trail.
pub fn inspect_trail(
    path: &Path,
    head: Option<Hash>,
    key: Option<&PublicKey>,
) -> Result<TrailInspection, InputError> {
    let file = WholeTrail::open(path).map_err(|error| {
        InputError::for_file(path.display(), format!("cannot read it: {error}. Check the path."))
    })?;
    let trail = match verify(BufReader::new(file)) {
        Ok(trail) => trail,
        Err(VerifyError {
            defect: defect @ (TrailDefect::Unreadable(_) | TrailDefect::Newer(_)), ..
        }) => {
            return Err(InputError::for_file(path.display(), format!("{defect}.")));
        }
        Err(error) => return Ok(TrailInspection::BrokenChain(error)),
    };
    let signature_flaw = match key {
        Some(key) => SignedContent::Trail(trail.head).flaw(path, key)?,
        None => None,
    };
    let is_closed = trail.verdict.is_some();
    // A guard never closes its log, not even in a sandbox.
    let may_stay_open = trail.label == LIVE_LABEL || trail.author == "guard";
    let finding = if let Some(flaw) = signature_flaw {
        TrailFinding::NotSigned(flaw)
    } else if !is_closed && !may_stay_open {
        TrailFinding::Truncated
    } else if head.is_some_and(|head| head != trail.head) {
        TrailFinding::WrongHead
    } else if !is_closed {
        TrailFinding::StillOpen
    } else if head.is_some() {
        TrailFinding::MatchesHead
    } else if key.is_some() {
        TrailFinding::Signed
    } else {
        TrailFinding::Unanchored
    };
    Ok(TrailInspection::IntactChain(trail, finding))
}
