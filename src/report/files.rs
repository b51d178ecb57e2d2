//! The results as JSON, CSV, HTML, Markdown and LaTeX. Names from users stay text in each.

use std::error::Error;
use std::fs;
use std::path::Path;

use anyhow::Result;
use tera::{Kwargs, State, Tera};

use super::results::{Results, RunResult};
use super::view::{Details, View};
use crate::error::{bad_input, require};
use crate::eval::Metric;
use crate::files;

const PAGES: [(&str, &str); 3] = [
    ("index.html", include_str!("../../reports/index.html")),
    ("table.md", include_str!("../../reports/table.md")),
    ("table.tex", include_str!("../../reports/table.tex")),
];
const PARTS: [(&str, &str); 3] = [
    ("grid.html", include_str!("../../reports/grid.html")),
    ("style.css", include_str!("../../reports/style.css")),
    ("page.js", include_str!("../../reports/page.js")),
];

/// Each output's name and template.
pub struct Templates(Vec<(String, String)>);

impl Default for Templates {
    fn default() -> Self {
        Self(PAGES.map(|(name, text)| (name.into(), text.into())).into())
    }
}

impl Templates {
    /// Adds the user's own. Its output has its name less `.tera`, and may replace one of ours.
    pub fn add(&mut self, file: &Path, out: &Path) -> Result<()> {
        let text = fs::read_to_string(file)
            .map_err(|error| bad_input!("cannot read {}: {error}", file.display()))?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_suffix(".tera").unwrap_or(&name);
        let is_harmless =
            out.join(name).canonicalize().ok() != file.canonicalize().ok() && name != Results::FILE;
        require!(
            is_harmless,
            "the output of {} would replace {}",
            file.display(),
            out.join(name).display()
        );
        self.0.retain(|(known, _)| known != name);
        self.0.push((name.into(), text));
        Ok(())
    }
}

pub fn write(results: &Results, templates: &Templates, out: &Path) -> Result<()> {
    let explain = |error: tera::Error| {
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        bad_input!("a template is at fault: {error}{cause}")
    };
    let mut tera = Tera::new();
    tera.register_filter("markdown", |text: &str, _: Kwargs, _: &State| markdown(text));
    tera.register_filter("latex", |text: &str, _: Kwargs, _: &State| latex(text));
    let own = templates.0.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    tera.add_raw_templates(PARTS.into_iter().chain(own)).map_err(explain)?;

    files::write(&out.join(Results::FILE), serde_json::to_string_pretty(results)? + "\n")?;
    files::write(&out.join("results.csv"), spreadsheet(results)?)?;
    let details = Details::new(results, out)?;
    let mut context = tera::Context::from_serialize(&View::new(results))?;
    context.extend(tera::Context::from_serialize(&details)?);
    context.insert("results", &serde_json::to_value(results)?);
    for (name, _) in &templates.0 {
        files::write(&out.join(name), tera.render(name, &context).map_err(explain)?)?;
    }
    details
        .charts
        .iter()
        .try_for_each(|chart| files::write(&out.join("charts").join(&chart.file), &chart.svg))
}

/// A row a run, with its test scores.
fn spreadsheet(results: &Results) -> Result<Vec<u8>> {
    let mut sheet = csv::Writer::from_writer(Vec::new());
    let parts =
        |metric: Metric| ["", "_std", "_low", "_high"].map(|part| metric.name().to_owned() + part);
    let facts =
        ["name", "kind", "status", "audit", "rank", "simulated", "rows", "sample", "fit_seconds"]
            .map(String::from);
    sheet.write_record(facts.into_iter().chain(Metric::ALL.into_iter().flat_map(parts)))?;
    for run in &results.runs {
        let RunResult { name, kind, status, audit, rank, test, .. } = run;
        let text =
            |number: Option<usize>| number.map(|number| number.to_string()).unwrap_or_default();
        // A spreadsheet would run a name that begins like a formula.
        let name = if name.starts_with(['=', '+', '-', '@', '\t', '\r']) {
            format!("'{name}")
        } else {
            name.clone()
        };
        let facts = [
            name,
            kind.clone(),
            status.name().into(),
            audit.name().into(),
            text(*rank),
            results.data.simulated.to_string(),
            text(test.as_ref().map(|test| test.rows)),
            run.sample.to_string(),
            run.fit_seconds.map(|seconds| format!("{seconds:.3}")).unwrap_or_default(),
        ];
        let numbers = |metric| {
            let score = run.test_score(metric);
            let bound = |side: usize| Some(score?.ci95?[side]);
            [score.map(|score| score.mean), score.map(|score| score.std), bound(0), bound(1)]
                .map(|number| number.map(|number| number.to_string()).unwrap_or_default())
        };
        sheet.write_record(facts.into_iter().chain(Metric::ALL.into_iter().flat_map(numbers)))?;
    }
    Ok(sheet.into_inner()?)
}

fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => format!("\\{c}"),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}

fn latex(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        // After a row's end, these would be read as its options.
        '[' | ']' | '*' => format!("{{{c}}}"),
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '|' => r"\textbar{}".into(),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}
