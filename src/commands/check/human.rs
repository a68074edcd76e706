//! The findings of `check`, each under its source line.

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};

use super::manifest::{Excerpt, Located};
use super::report::{InFile, Judged, Report};
use super::run::Run;
use crate::commands::terminal::{BOLD, GREEN, RED, YELLOW, for_stdout, has_colour, labelled, styled};
use crate::engine::{Finding, Severity};
use crate::model::wording::{counted, one_line};

const WIDTH: usize = 120;

pub fn print(run: &mut Run) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    let mut write = |text: String| out.write_all(for_stdout(&text).as_bytes());
    run.results(|result| findings(&result), &mut write)?;
    let report = &run.report;
    // Errors come last, where they are not scrolled away.
    for InFile { file, located } in report.warnings.iter().chain(&report.errors) {
        write(diagnostic(file, None, located))?;
    }
    write(labelled("note", GREEN, &report.notes))?;
    write(labelled("help", GREEN, run.help_url().filter(|_| report.denied > 0).cloned().as_slice()))?;
    write(summary(report))?;
    out.flush()
}

fn findings(result: &Judged) -> String {
    let title = one_line(format!("{} {}", result.kind, result.name));
    let shown = result.findings.iter().map(|finding| diagnostic(&result.file, Some(&title), finding));
    shown.chain(result.diff.as_ref().map(|hunks| diff(result, &title, hunks))).collect()
}

fn diagnostic(file: &str, object: Option<&str>, located: &Located) -> String {
    let Finding { rule, severity, problem, advice, .. } = &located.finding;
    let advice = advice.as_str();
    let level = match severity {
        _ if located.is_unreadable() => Level::ERROR,
        Severity::Deny => Level::ERROR.with_name("denied"),
        Severity::Warn => Level::WARNING,
        Severity::Audit => Level::INFO.with_name("audit"),
    };
    let title = level.primary_title(object.map_or_else(|| problem.clone(), |object| format!("{object}: {problem}")));
    let group = Group::with_title(if located.is_unreadable() { title } else { title.id(*rule) });
    let (group, is_advice_shown) = match &located.excerpt {
        Some(Excerpt { line, marked: Some((source, marks)) }) => {
            let (source, marks) = printable(source, marks);
            let fits = marks.end + advice.len() < WIDTH - 10;
            let annotation =
                AnnotationKind::Primary.span(marks).label(fits.then_some(advice).filter(|it| !it.is_empty()));
            (group.element(Snippet::source(source).path(file).line_start(*line).annotation(annotation)), fits)
        }
        Some(excerpt) => (group.element(Origin::path(file).line(excerpt.line)), false),
        None => (group.element(Origin::path(file)), false),
    };
    let help = (!is_advice_shown && !advice.is_empty()).then(|| Level::HELP.message(advice));
    let renderer = if has_colour() { Renderer::styled() } else { Renderer::plain() };
    renderer.term_width(WIDTH).render(&[group.elements(help)]) + "\n\n"
}

/// A line of a file with its control characters escaped, and where its marks are then. The renderer expands tabs.
fn printable(line: &str, marks: &Range<usize>) -> (String, Range<usize>) {
    let escape = |part: &str| Vec::from_iter(part.split('\t').map(|text| one_line(text.to_owned()))).join("\t");
    let [before, marked, after] = [&line[..marks.start], &line[marks.clone()], &line[marks.end..]].map(escape);
    let marks = before.len()..before.len() + marked.len();
    (before + &marked + &after, marks)
}

fn diff(result: &Judged, title: &str, hunks: &str) -> String {
    let whose = if result.kind == "Pod" { "" } else { "each pod of " };
    let mut text = styled(BOLD, format!("--- {}: {title}\n", result.file));
    text += &styled(BOLD, format!("+++ {whose}{title}, after {}\n", result.applied.join(", ")));
    for line in hunks.lines() {
        let style = match line.as_bytes().first() {
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        text += &(styled(style, line) + "\n");
    }
    text + "\n"
}

fn summary(report: &Report) -> String {
    let Report { admitted, denied, valid_policies, warning_count: warnings, .. } = *report;
    let policies = if valid_policies == 1 { "policy" } else { "policies" };
    let parts = [
        (admitted, GREEN, format!("{admitted} admitted")),
        (valid_policies, GREEN, format!("{valid_policies} valid {policies}")),
        (denied, RED, format!("{denied} denied")),
        (warnings, YELLOW, counted(warnings, "warning")),
        (report.errors.len(), RED, counted(report.errors.len(), "error")),
    ];
    let parts: Vec<String> =
        parts.into_iter().filter(|part| part.0 > 0).map(|(_, style, text)| styled(style, text)).collect();
    if parts.is_empty() { "No workload or volume claim to check.\n".to_owned() } else { parts.join(", ") + "\n" }
}
