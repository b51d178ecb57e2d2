//! What differs between two results: scores, settings, data and the user's code.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::{Map, Value, json};
use similar::TextDiff;

use super::history::Snapshot;
use super::metrics;
use super::names::distinct;
use super::results::{Results, RunResult};

/// A line for each key whose value differs.
pub fn changed_settings(old: &Map<String, Value>, new: &Map<String, Value>) -> Vec<String> {
    let text = |value: Option<&Value>| value.map_or("unset".into(), Value::to_string);
    let keys = distinct(old.keys().chain(new.keys()))
        .into_iter()
        .filter(|&key| old.get(key) != new.get(key));
    keys.map(|key| change(key, text(old.get(key)), text(new.get(key)))).collect()
}

fn change(what: &str, old: impl Display, new: impl Display) -> String {
    format!("{what}: {old} -> {new}")
}

/// Empty if nothing differs.
pub fn describe(old: &Snapshot, new: &Snapshot) -> String {
    let (mut runs, mut scores, mut settings, mut data, mut files) =
        <(Lines, Lines, Lines, Lines, Lines)>::default();
    for (name, ..) in old.runs().filter(|(name, ..)| new.runs().all(|other| other.0 != *name)) {
        runs.add("", [format!("{name} is only in the first")]);
    }
    for (name, results, run) in new.runs() {
        let Some((_, old_results, old_run)) = old.runs().find(|other| other.0 == name) else {
            runs.add("", [format!("{name} is only in the second")]);
            continue;
        };
        scores.add(&name, changed_scores(old_run, run, results));
        if old_run.test.is_some() && run.test.is_some() {
            settings.add(&name, changed_settings(&old_run.config, &run.config));
            files.add(&name, changed_files(old_run, run));
        }
        data.add(results.dataset.as_deref().unwrap_or(""), changed_data(old_results, results));
    }
    let mut versions = Lines::default();
    versions.add("", changed_settings(&origin(&old.results[0]), &origin(&new.results[0])));

    let sections = [
        ("Runs", runs),
        ("Scores", scores),
        ("Settings", settings),
        ("Data", data),
        ("Files", files),
        ("Versions", versions),
    ];
    let sections = sections.into_iter().filter(|(_, lines)| !lines.0.is_empty());
    let mut parts = Vec::from_iter(sections.map(|(title, lines)| format!("{title}\n{lines}")));
    for (name, text) in &new.code {
        if let Some(old_text) = old.code.get(name).filter(|&old_text| old_text != text) {
            let [first, second] =
                ["first", "second"].map(|side| format!("{} ({side})", name.display()));
            parts.push(
                TextDiff::from_lines(old_text, text)
                    .unified_diff()
                    .header(&first, &second)
                    .to_string(),
            );
        }
    }
    parts.join("\n")
}

/// Each distinct line, with all that it holds for.
#[derive(Default)]
struct Lines(Vec<(String, Vec<String>)>);

impl Lines {
    fn add(&mut self, subject: &str, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            match self.0.iter_mut().find(|known| known.0 == line) {
                Some((_, subjects)) => subjects.push(subject.into()),
                None => self.0.push((line, vec![subject.into()])),
            }
        }
    }
}

impl Display for Lines {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|(line, subjects)| {
            match distinct(subjects.iter().cloned()).join(", ") {
                subjects if subjects.is_empty() => writeln!(formatter, "  {line}"),
                subjects => writeln!(formatter, "  {subjects}: {line}"),
            }
        })
    }
}

fn changed_scores(old: &RunResult, new: &RunResult, results: &Results) -> Vec<String> {
    let state = |run: &RunResult| {
        Map::from_iter([("status".into(), json!(run.status)), ("audit".into(), json!(run.audit))])
    };
    let mut lines = changed_settings(&state(old), &state(new));
    if old.test_set.as_ref().zip(new.test_set.as_ref()).is_some_and(|(old, new)| old != new) {
        lines.push("scored on other rows, so the scores are not comparable".into());
    }
    for metric in metrics::for_tables(results) {
        let means = old
            .test_score(metric)
            .zip(new.test_score(metric))
            .map(|(old, new)| (old.mean, new.mean));
        lines.extend(means.filter(|(old, new)| old != new).map(|(old, new)| {
            change(metric.heading(), format!("{old:.4}"), format!("{new:.4} ({:+.4})", new - old))
        }));
    }
    lines
}

/// The user's files that the run read: its data, and its code.
fn changed_files(old: &RunResult, new: &RunResult) -> Vec<String> {
    let Some((old, new)) = old.basis.as_ref().zip(new.basis.as_ref()) else { return Vec::new() };
    let describe = |name: &String| match (old.files.get(name), new.files.get(name)) {
        (Some(old), Some(new)) => (old != new).then(|| format!("{name} differs")),
        (Some(_), None) => Some(format!("{name} is read only in the first")),
        _ => Some(format!("{name} is read only in the second")),
    };
    BTreeSet::from_iter(old.files.keys().chain(new.files.keys()))
        .into_iter()
        .filter_map(describe)
        .collect()
}

fn changed_data(
    Results { data: old, .. }: &Results,
    Results { data: new, .. }: &Results,
) -> Vec<String> {
    let sizes = [
        ("train", old.rows.train, new.rows.train),
        ("val", old.rows.val, new.rows.val),
        ("test", old.rows.test, new.rows.test),
    ];
    let describe = |(split, before, after): (&str, _, _)| match before == after {
        false => Some(change(&format!("{split} rows"), before, after)),
        true => (old.hashes.get(split) != new.hashes.get(split))
            .then(|| format!("the {split} rows differ")),
    };
    sizes.into_iter().filter_map(describe).collect()
}

fn origin(Results { version, provenance, .. }: &Results) -> Map<String, Value> {
    let fields = [
        ("cb", Some(version)),
        ("commit", provenance.commit.as_ref()),
        ("libtorch", Some(&provenance.libtorch)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name.into(), json!(value?)))).collect()
}
