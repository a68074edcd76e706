//! Follows files that change while gpuvet runs.
//!
//! It compares contents at an interval. Unlike file notifications, that works the same for a write in place, a rename,
//! and the symlink swap by which the kubelet updates a ConfigMap or Secret.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::sources::files::read_bytes;
use crate::sources::supervise;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Four times what a ConfigMap or Secret can hold.
const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct ReadError {
    path: PathBuf,
    cause: String,
}

pub type Contents<const N: usize> = Result<[Vec<u8>; N], ReadError>;

/// Files that only make sense together, such as a certificate and its key.
pub struct Followed<const N: usize> {
    paths: [PathBuf; N],
    reported: Contents<N>,
    last_read: Contents<N>,
}

impl<const N: usize> Followed<N> {
    /// Returns what the files hold now, and a value that can follow them.
    pub fn open(paths: [&Path; N]) -> Result<([Vec<u8>; N], Self), ReadError> {
        let paths = paths.map(Path::to_owned);
        let contents = read_all(&paths, read)?;
        // A pipe, as in `--policy <(...)`, can be read only once. It is no error that it stays a pipe.
        let are_files = paths.iter().all(|path| path.is_file());
        let reported = if are_files { Ok(contents.clone()) } else { read_all(&paths, read_regular_file) };
        Ok((contents, Self { paths, last_read: reported.clone(), reported }))
    }

    /// Calls `changed` once for each change, from a thread of its own, so a hung file system blocks nothing else.
    pub fn on_change(mut self, mut changed: impl FnMut(Contents<N>) + Send + 'static) {
        supervise::thread("the reloading of a file", move || {
            loop {
                std::thread::sleep(POLL_INTERVAL);
                self.poll().map(&mut changed);
            }
        });
    }

    /// A change counts once two reads in a row agree, since half of a file that is being written can look valid.
    fn poll(&mut self) -> Option<Contents<N>> {
        let previous = std::mem::replace(&mut self.last_read, read_all(&self.paths, read_regular_file));
        (previous == self.last_read && previous != self.reported).then(|| {
            self.reported = previous.clone();
            previous
        })
    }
}

fn read_all<const N: usize>(paths: &[PathBuf; N], read: fn(&Path) -> io::Result<Vec<u8>>) -> Contents<N> {
    let mut contents = [const { Vec::new() }; N];
    for (path, bytes) in paths.iter().zip(&mut contents) {
        *bytes = read(path).map_err(|error| ReadError { path: path.clone(), cause: error.to_string() })?;
    }
    Ok(contents)
}

/// Opening a pipe would block until somebody writes to it, and no later change would be noticed.
fn read_regular_file(path: &Path) -> io::Result<Vec<u8>> {
    if path.metadata()?.is_file() { read(path) } else { Err(io::Error::other("it is not a regular file")) }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Here `-` is the name of a file, and not standard input.
    read_bytes(&Path::new(".").join(path), MAX_FILE_BYTES)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn reports_each_settled_change_once() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        fs::write(&path, "old").unwrap();
        let (first, mut file) = Followed::open([&path]).unwrap();
        assert_eq!(first, [b"old"]);
        assert_eq!(file.poll(), None);

        fs::write(&path, "ne").unwrap();
        assert_eq!(file.poll(), None);
        fs::write(&path, "new").unwrap();
        assert_eq!([file.poll(), file.poll(), file.poll()], [None, Some(Ok([b"new".to_vec()])), None]);

        fs::remove_file(&path).unwrap();
        assert!(matches!([file.poll(), file.poll(), file.poll()], [None, Some(Err(_)), None]));
        fs::write(&path, "new").unwrap();
        assert_eq!([file.poll(), file.poll()], [None, Some(Ok([b"new".to_vec()]))]);
    }

    #[test]
    fn refuses_a_huge_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_FILE_BYTES as u64 + 1).unwrap();
        assert_eq!(read(file.path()).unwrap_err().to_string(), "it is larger than 4 MiB");
    }
}
