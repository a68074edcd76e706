//! The limits that keep a small or strange file from using much memory or time.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::YamlError;

const MAX_DEPTH: usize = 100;
/// Of one document, or of one item of a List. No more fit into etcd's 1.5 MiB.
const MAX_VALUES: usize = 800_000;
const MAX_ALIAS_BYTES: usize = 64 << 20;
/// The repeated keys that are noted in one document. Each takes a scan of its map.
pub(super) const MAX_REPEATED_KEYS: usize = 1000;

/// Counts the memory that the anchors and aliases of one file have copied, roughly.
#[derive(Default)]
pub struct AliasBudget(AtomicUsize);

impl AliasBudget {
    pub(super) fn spend(&self, bytes: usize, line: usize) -> Result<(), YamlError> {
        if self.0.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_ALIAS_BYTES {
            let problem = format!("aliases expand to more than {} MiB", MAX_ALIAS_BYTES >> 20);
            return Err(YamlError { line, problem });
        }
        Ok(())
    }
}

pub(super) fn check_size(depth: usize, values: usize, line: usize) -> Result<(), YamlError> {
    let problem = if depth > MAX_DEPTH {
        format!("the document is nested more than {MAX_DEPTH} deep")
    } else if values > MAX_VALUES {
        format!("one object has more than {MAX_VALUES} values, which is the most that gpuvet reads. Make it smaller")
    } else {
        return Ok(());
    };
    Err(YamlError { line, problem })
}
