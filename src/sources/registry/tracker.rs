//! Which look-ups are under way, which have failed, and which registries are to be left alone. No I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

use super::reference::Reference;
use crate::rules::{Hosts, ImageFacts, ImageLookup, Interest, KnownImages};

const MAX_IMAGES: usize = 2048;
const MAX_FAILURES: usize = 512;
/// For each registry, so that one that hangs takes nothing from the others.
const MAX_IN_FLIGHT: usize = 16;
const FAILURE_LASTS: Duration = Duration::from_secs(30);

/// The hosts are part of it, since what one namespace may not ask another may.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    pub image: Arc<str>,
    pub reference: Reference,
    pub hosts: Hosts,
    /// Of the registry's API.
    pub address: String,
    pub is_plain: bool,
    pub is_loopback: bool,
    pub wants_cuda: bool,
}

#[derive(Clone)]
pub struct InFlight {
    pub started: Instant,
    /// Closes when the look-up is over.
    pub finished: watch::Receiver<()>,
}

pub enum LookupState {
    Start(InFlight, watch::Sender<()>),
    Join(InFlight),
    FailedRecently,
    Throttled,
}

#[derive(Default)]
pub struct LookupTracker {
    lookups: Vec<(Task, InFlight)>,
    failed_until: HashMap<Task, Instant>,
    paused_until: HashMap<String, Instant>,
}

impl Task {
    /// One for each image with a valid name. Reading its CUDA version reads its architectures too.
    pub fn all_for(lookups: &[ImageLookup]) -> impl Iterator<Item = Self> {
        lookups.iter().enumerate().filter_map(|(at, ImageLookup { image, hosts, .. })| {
            let host =
                hosts.registry_of(image).filter(|_| lookups[..at].iter().all(|earlier| earlier.image != *image))?;
            Some(Self {
                image: image.clone(),
                reference: Reference::parse(image)?,
                hosts: hosts.clone(),
                address: host.address().to_owned(),
                is_plain: host.is_plain,
                is_loopback: host.is_loopback(),
                wants_cuda: lookups.iter().any(|lookup| lookup.image == *image && lookup.interest == Interest::Cuda),
            })
        })
    }

    pub fn is_answered_by(&self, facts: &ImageFacts, now: Timestamp) -> bool {
        facts.is_current(&self.image, ImageFacts::AGE_OF_PROOF, now) && (facts.cuda.is_some() || !self.wants_cuda)
    }
}

impl LookupTracker {
    pub fn request(&mut self, task: &Task, now: Instant) -> LookupState {
        self.lookups.retain(|(_, in_flight)| in_flight.finished.has_changed().is_ok());
        if let Some((_, in_flight)) = self.lookups.iter().find(|(running, _)| running == task) {
            return LookupState::Join(in_flight.clone());
        }
        if self.failed_until.get(task).is_some_and(|until| now < *until) {
            return LookupState::FailedRecently;
        }
        let is_paused = self.paused_until.get(&task.address).is_some_and(|until| now < *until);
        if is_paused || self.lookups.iter().filter(|(other, _)| other.address == task.address).count() >= MAX_IN_FLIGHT
        {
            return LookupState::Throttled;
        }
        let (finish, finished) = watch::channel(());
        let in_flight = InFlight { started: now, finished };
        self.lookups.push((task.clone(), in_flight.clone()));
        LookupState::Start(in_flight, finish)
    }

    /// With a `pause`, the fault is the registry's and not the image's.
    pub fn fail(&mut self, task: &Task, pause: Option<Duration>, now: Instant) {
        if let Some(pause) = pause {
            self.paused_until.retain(|_, until| now < *until);
            let until = self.paused_until.entry(task.address.clone()).or_insert(now);
            *until = (now + pause).max(*until);
            return;
        }
        self.failed_until.retain(|_, until| now < *until);
        if self.failed_until.len() < MAX_FAILURES {
            self.failed_until.insert(task.clone(), now + FAILURE_LASTS);
        }
    }
}

/// Makes room by dropping what was read longest ago.
pub fn with_facts(known: &KnownImages, image: &Arc<str>, mut facts: ImageFacts) -> KnownImages {
    let mut next = known.clone();
    match known.get(image) {
        // Two look-ups of one image can end in either order.
        Some(held) if held.digest == facts.digest => {
            facts.cuda = facts.cuda.or_else(|| held.cuda.clone());
            facts.read_at = facts.read_at.max(held.read_at);
        }
        None if known.len() >= MAX_IMAGES => {
            let oldest = known.iter().min_by_key(|(_, held)| held.read_at);
            oldest.into_iter().for_each(|(name, _)| drop(next.remove(name)));
        }
        _ => {}
    }
    next.insert(image.clone(), Arc::new(facts));
    next
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::ImageCuda;

    fn lookup(image: &str, interest: Interest) -> ImageLookup {
        let hosts = serde_json::from_str(r#"["a.example", "b.example"]"#).unwrap();
        ImageLookup { image: image.into(), hosts, interest }
    }

    fn task(image: &str) -> Task {
        Task::all_for(&[lookup(image, Interest::Cuda)]).next().unwrap()
    }

    fn facts(digest: &str, second: usize, cuda: Option<ImageCuda>) -> ImageFacts {
        let read_at = Timestamp::from_second(second as i64).unwrap();
        ImageFacts { architectures: Vec::new(), cuda, digest: digest.into(), read_at }
    }

    #[test]
    fn lookups_become_one_task_for_each_valid_listed_image() {
        let build = || Interest::Build("arm64".into());
        let images = ["a.example/x", "a.example/y", "a.example/../z", "c.example/x"];
        let lookups =
            [images.map(|image| lookup(image, build())).to_vec(), vec![lookup(images[0], Interest::Cuda)]].concat();
        let tasks: Vec<_> = Task::all_for(&lookups).map(|task| (task.image, task.wants_cuda)).collect();
        assert_eq!(tasks, [("a.example/x".into(), true), ("a.example/y".into(), false)]);
    }

    #[test]
    fn a_busy_registry_takes_no_states_from_another() {
        let (mut tracker, now) = (LookupTracker::default(), Instant::now());
        let mut states: Vec<_> =
            (0..MAX_IN_FLIGHT).map(|n| tracker.request(&task(&format!("a.example/{n}")), now)).collect();
        assert!(states.iter().all(|state| matches!(state, LookupState::Start(..))));
        assert!(matches!(tracker.request(&task("a.example/0"), now), LookupState::Join(_)));
        assert!(matches!(tracker.request(&task("a.example/more"), now), LookupState::Throttled));
        assert!(matches!(tracker.request(&task("b.example/more"), now), LookupState::Start(..)));
        states.pop();
        assert!(matches!(tracker.request(&task("a.example/more"), now), LookupState::Start(..)));
    }

    #[test]
    fn failures_and_pauses_pass() {
        let (mut tracker, now, pause) = (LookupTracker::default(), Instant::now(), Duration::from_secs(100));
        tracker.fail(&task("a.example/x"), None, now);
        assert!(matches!(tracker.request(&task("a.example/x"), now), LookupState::FailedRecently));
        assert!(matches!(tracker.request(&task("a.example/y"), now), LookupState::Start(..)));
        assert!(matches!(tracker.request(&task("a.example/x"), now + FAILURE_LASTS), LookupState::Start(..)));

        tracker.fail(&task("b.example/x"), Some(pause), now);
        tracker.fail(&task("b.example/x"), Some(pause / 10), now);
        assert!(matches!(tracker.request(&task("b.example/y"), now + pause / 2), LookupState::Throttled));
        assert!(matches!(tracker.request(&task("b.example/x"), now + pause), LookupState::Start(..)));

        (0..MAX_FAILURES * 2).for_each(|n| tracker.fail(&task(&format!("a.example/{n}")), None, now));
        assert_eq!(tracker.failed_until.len(), MAX_FAILURES);
    }

    #[test]
    fn the_cache_keeps_its_size_and_the_newest_images() {
        let add = |known: KnownImages, n: usize| with_facts(&known, &n.to_string().into(), facts("d", n, None));
        let known = (0..MAX_IMAGES + 10).fold(KnownImages::default(), add);
        assert_eq!(known.len(), MAX_IMAGES);
        assert!(!known.contains_key("9") && known.contains_key("10"));
    }

    #[test]
    fn a_cuda_version_lasts_as_long_as_the_digest() {
        let (image, cuda) = ("x".into(), Some(ImageCuda::default()));
        let known = with_facts(&KnownImages::default(), &image, facts("first", 1, cuda.clone()));
        assert_eq!(*with_facts(&known, &image, facts("first", 2, None))["x"], facts("first", 2, cuda));
        assert_eq!(*with_facts(&known, &image, facts("second", 2, None))["x"], facts("second", 2, None));
    }
}
