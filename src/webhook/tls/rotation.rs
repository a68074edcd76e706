//! Decides the next step in the life of the shared certificate. No I/O, and no clock of its own.
//!
//! ```text
//!            stage                   promote                  retire
//! serves  A   ──>   serves  A         ──>    serves  B         ──>    serves  B
//! trusts  A         trusts  A and B          trusts  A and B          trusts  B
//! ```
//!
//! Waits are measured by each replica on its own, so the Secret holds no timestamps that clocks could disagree on.
//! A certificate counts only between its two dates: one that is not yet valid is as useless as an expired one.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use super::identity::{Facts, Identity};
use super::issue::{BACKDATE, Profile};
use super::stored::{Bundle, Stored};

/// What one replica knows.
#[derive(Clone, Default)]
pub struct RotationState {
    pub stored: Stored,
    /// The `caBundle` of every registered webhook.
    pub bundles: Vec<Bundle>,
    /// How long every bundle has been the Secret's.
    pub published_for: Duration,
    /// How long the Secret has been as it is.
    pub unchanged_for: Duration,
}

#[derive(Debug, PartialEq)]
pub enum RotationStep {
    /// There is nothing to serve: issue a pair with these names.
    Issue(Vec<String>),
    /// Issue the next pair with these names, and trust its CA beside the present one.
    Stage(Vec<String>),
    /// Copy the trusted CAs into every `caBundle`.
    Publish,
    /// Serve the next pair.
    Promote,
    /// Drop a next pair that is not valid now, and its CA.
    Discard,
    /// Trust the CAs of the stored pairs, and no others.
    Retire,
    /// Put back a CA that somebody took out of `ca.crt`.
    Repair,
}

/// The log message for a step that is done.
impl fmt::Display for RotationStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Issue(_) => "issued a CA and serving certificate",
            Self::Stage(_) => "staged the next CA and serving certificate",
            Self::Publish => "published the caBundle",
            Self::Promote => "promoted the next serving certificate",
            Self::Discard => "discarded a staged certificate that is not valid now",
            Self::Retire => "retired the old CA",
            Self::Repair => "repaired ca.crt in the Secret",
        })
    }
}

impl Profile {
    /// The time for every API server to load a new `caBundle`.
    pub fn settle_time(&self) -> Duration {
        (self.lifetime / 12).min(Duration::from_secs(60))
    }

    /// The time for every replica to take up a new pair, even one that is cut off from the API server for a while.
    fn overlap_time(&self) -> Duration {
        (self.lifetime / 6).min(Duration::from_secs(24 * 3600))
    }
}

pub fn plan(state: &RotationState, profile: &Profile, now: Timestamp) -> Option<RotationStep> {
    let Stored { current, next, trusted } = &state.stored;
    let [current, next] = [current, next].map(|pair| pair.as_ref().filter(|pair| pair.leaf.is_valid_at(now)));
    let Some(current) = current else {
        return Some(if next.is_some() { RotationStep::Promote } else { RotationStep::Issue(profile.names.clone()) });
    };
    if next.is_none() && state.stored.next.is_some() {
        return Some(RotationStep::Discard);
    }
    if [Some(current), next].iter().flatten().any(|pair| !trusted.contains(pair.ca())) {
        return Some(RotationStep::Repair);
    }
    if !state.is_published() {
        return Some(RotationStep::Publish);
    }
    if next.is_some() {
        return (state.published_for >= profile.settle_time()).then_some(RotationStep::Promote);
    }
    if now >= renewal_time(&current.leaf) {
        return Some(RotationStep::Stage(profile.names.clone()));
    }
    let mut missing = profile.names.iter().filter(|name| !current.leaf.names.contains(name)).peekable();
    if missing.peek().is_some() {
        // Names are only added here, or replicas with different flags would replace each other's pair forever.
        return Some(RotationStep::Stage(current.leaf.names.iter().chain(missing).cloned().collect()));
    }
    (trusted.len() > 1 && state.unchanged_for >= profile.overlap_time()).then_some(RotationStep::Retire)
}

/// The pair that a replica now serving `served` should change to.
pub fn to_serve<'a>(
    state: &'a RotationState,
    served: Option<&Identity>,
    profile: &Profile,
    now: Timestamp,
) -> Option<&'a Identity> {
    let works =
        |pair: &&Identity| pair.leaf.is_valid_at(now) && state.bundles.iter().all(|bundle| bundle.contains(pair.ca()));
    let current = state.stored.current.as_ref().filter(works).filter(|&current| Some(current) != served)?;
    // A pair issued into an emptied Secret skipped the wait before a promotion, so each replica waits here too.
    (served.filter(works).is_none() || state.published_for >= profile.settle_time()).then_some(current)
}

/// `bundle` with the CA of `served` added, if it lacks that. The other CAs stay, since other replicas may need them.
pub fn with_served_ca(bundle: &Bundle, served: &Identity) -> Bundle {
    bundle.iter().chain(Some(served.ca()).filter(|ca| !bundle.contains(ca))).cloned().collect()
}

impl RotationState {
    pub fn is_published(&self) -> bool {
        self.bundles.iter().all(|bundle| *bundle == self.stored.trusted)
    }

    /// The Secret after `step`. `issued` is the new pair of a step that needs one.
    pub fn after(&self, step: &RotationStep, issued: Option<Identity>, now: Timestamp) -> Stored {
        let Stored { mut current, mut next, mut trusted } = self.stored.clone();
        match step {
            RotationStep::Issue(_) => {
                // Replicas may still serve a pair that the Secret lost, so what is trusted now stays trusted.
                trusted.extend(self.bundles.iter().flatten().cloned());
                (current, next) = (issued, None);
            }
            RotationStep::Stage(_) => next = issued,
            RotationStep::Promote => current = next.take(),
            RotationStep::Discard => {
                let discarded = next.take();
                trusted.retain(|ca| discarded.as_ref().is_none_or(|pair| pair.ca() != ca));
            }
            RotationStep::Retire => (next, trusted) = (None, Bundle::new()),
            RotationStep::Publish | RotationStep::Repair => {}
        }
        trusted.extend(current.iter().chain(&next).map(|pair| pair.ca().clone()));
        let mut kept = Bundle::new();
        for ca in trusted {
            if !kept.contains(&ca) && Facts::of(&ca).is_some_and(|facts| now < facts.not_after) {
                kept.push(ca);
            }
        }
        Stored { current, next, trusted: kept }
    }
}

/// Two thirds into the certificate's own life, so that replicas with different lifetimes agree.
fn renewal_time(leaf: &Facts) -> Timestamp {
    let life = leaf.not_after.duration_since(leaf.not_before).unsigned_abs().saturating_sub(BACKDATE);
    leaf.not_after - life / 3
}

#[cfg(test)]
mod tests;
