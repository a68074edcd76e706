//! The second pass over the files: it judges each workload and claim, and hands over its result.

use rayon::prelude::*;

use super::batch::{Batch, File, Options, Piece};
use super::definitions::Definition;
use super::diff;
use super::manifest::{Located, ManifestObject};
use super::report::{Judged, Report};
use crate::cluster::{Cluster, Kind, key_of};
use crate::commands::Install;
use crate::engine::{Phase, Severity, Verdict};
use crate::inspect::{Case, Preview, Requester};
use crate::sources::state::State;

/// Of the text whose results are in memory at one time.
const CHUNK_BYTES: usize = 1 << 20;

pub struct Run {
    judge: Judge,
    pieces: Vec<Piece>,
    /// It is complete after [`Run::results`].
    pub report: Report,
}

struct Judge {
    options: Options,
    preview: Preview,
    /// The cluster without the objects of the files.
    stored: Cluster,
    requester: Requester,
}

impl Run {
    /// The volumes, claims, classes and so on among the files count as if they had been applied first.
    pub fn new(batch: Batch, options: Options, install: Install, mut state: State, requester: Requester) -> Self {
        let stored = state.cluster.clone();
        for Definition { kind, key, fact, .. } in batch.definitions {
            if !(kind.api().is_changed_by_controllers && stored.contains(kind, &key)) {
                state.cluster.put(key, fact);
            }
        }
        let judge = Judge { options, preview: install.preview(state), stored, requester };
        Self { judge, pieces: batch.pieces, report: batch.report }
    }

    pub fn help_url(&self) -> Option<&String> {
        self.judge.options.policy.help_url.as_ref()
    }

    /// `render` runs on all cores. `write` gets what it returns, in the order of the files.
    pub fn results<T: Send, E>(
        &mut self,
        render: impl Fn(Judged) -> T + Sync,
        mut write: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let (judge, mut pieces) = (&self.judge, std::mem::take(&mut self.pieces).into_iter().peekable());
        while pieces.peek().is_some() {
            // One long List. Its results are written as they come.
            if let Some(piece) = pieces.next_if(|piece| piece.size() > CHUNK_BYTES) {
                let mut written = Ok(());
                let report = judge.piece(piece, |result| {
                    if written.is_ok() {
                        written = write(render(result));
                    }
                });
                self.report.append(report);
                written?;
            }
            let mut bytes = 0;
            let mut fits = |piece: &Piece| {
                bytes += piece.size();
                bytes <= CHUNK_BYTES
            };
            let chunk: Vec<Piece> = std::iter::from_fn(|| pieces.next_if(&mut fits)).collect();
            let judge_piece = |piece| {
                let mut rendered = Vec::new();
                (judge.piece(piece, |result| rendered.push(render(result))), rendered)
            };
            for (report, rendered) in chunk.into_par_iter().map(judge_piece).collect::<Vec<_>>() {
                self.report.append(report);
                rendered.into_iter().try_for_each(&mut write)?;
            }
        }
        let Report { notes, gaps, .. } = &mut self.report;
        notes.extend(judge.preview.notes.iter().cloned().chain(gaps.notes()));
        if gaps.lack_state() && judge.preview.coverage.is_empty() {
            notes.push("Add --live or --cluster-state FILE to judge with the cluster's state.".to_owned());
        }
        Ok(())
    }
}

impl Judge {
    fn piece(&self, piece: Piece, mut each: impl FnMut(Judged)) -> Report {
        let (file, mut report) = (piece.file.clone(), Report::default());
        piece.objects(&self.options, |object| {
            let result = self.object(object, &file, &mut report);
            if result.findings.iter().any(Located::is_unreadable) {
                return report.add(&file.name, result.findings);
            }
            if result.findings.is_empty() && result.kind == Kind::Reservation.name() {
                return;
            }
            report.count(&result);
            each(result);
        });
        report
    }

    fn object(&self, mut object: ManifestObject, file: &File, report: &mut Report) -> Judged {
        let mut findings = std::mem::take(&mut object.findings);
        let (group, kind, namespace) = (object.group(), object.kind(), self.options.namespace_of(&object));
        // The webhook judges a claim only when it is created.
        let exists = object.is(Kind::Claim) && self.stored.contains(Kind::Claim, &key_of(namespace, object.name()));
        let (requester, phase) = (&self.requester, Phase::Offline);
        let case = Case { group, kind, namespace, object: &object.value, requester, phase };
        let verdict = if exists { Verdict::default() } else { self.preview.judge(case, &mut report.gaps) };
        findings.extend(verdict.findings.into_iter().map(|finding| object.locate(finding, &file.source)));
        findings.sort_by_key(Located::line);
        let wants_diff = self.options.wants_diff && !verdict.patch.is_empty();
        Judged {
            file: file.name.clone(),
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: object.name().to_owned(),
            allowed: findings.iter().all(|located| located.finding.severity != Severity::Deny),
            findings,
            unjudged: verdict.unjudged.iter().map(|(rule, _)| *rule).collect(),
            applied: verdict.applied,
            diff: wants_diff.then(|| diff::hunks(&object.value, &verdict.patch)),
        }
    }
}
