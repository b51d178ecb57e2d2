//! Writes the results as JSON, CSV, HTML, Markdown and LaTeX, escaping users' text for each.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tera::{Kwargs, State, Tera};

use super::results::{Results, RunResult};
use super::view::{DetailSections, SummarySections};
use crate::error::{bad_input, require};
use crate::eval::Metric;
use crate::files;

const CSV_FILE: &str = "results.csv";
const OUTPUTS: [(&str, &str); 3] = [
    ("index.html", include_str!("../../reports/index.html")),
    ("table.md", include_str!("../../reports/table.md")),
    ("table.tex", include_str!("../../reports/table.tex")),
];
const INCLUDES: [(&str, &str); 3] = [
    ("grid.html", include_str!("../../reports/grid.html")),
    ("style.css", include_str!("../../reports/style.css")),
    ("page.js", include_str!("../../reports/page.js")),
];

/// Each output's name and template.
pub struct Templates(Vec<(String, String)>);

impl Default for Templates {
    fn default() -> Self {
        Self(OUTPUTS.map(|(name, text)| (name.into(), text.into())).into())
    }
}

impl Templates {
    /// Adds a user's template. Its output is named after it, without `.tera`, and may replace a
    /// built-in output.
    pub fn add(&mut self, file: &Path) -> Result<()> {
        let text = fs::read_to_string(file)
            .map_err(|error| bad_input!("cannot read {}: {error}", file.display()))?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_suffix(".tera").unwrap_or(&name);
        require!(name != Results::FILE, "the output of {} would replace {name}", file.display());
        self.0.retain(|(existing, _)| existing != name);
        self.0.push((name.into(), text));
        Ok(())
    }

    /// The files that [`write`] replaces, apart from the charts.
    pub fn output_paths(&self, out: &Path) -> Vec<PathBuf> {
        let rendered = self.0.iter().map(|(name, _)| name.as_str());
        rendered.chain([Results::FILE, CSV_FILE]).map(|name| out.join(name)).collect()
    }
}

pub fn write(results: &Results, templates: &Templates, out: &Path) -> Result<()> {
    let template_error = |error: tera::Error| {
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        bad_input!("invalid template: {error}{cause}")
    };
    let mut tera = Tera::new();
    tera.register_filter("markdown", |text: &str, _: Kwargs, _: &State| escape_markdown(text));
    tera.register_filter("latex", |text: &str, _: Kwargs, _: &State| escape_latex(text));
    let outputs = templates.0.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    tera.add_raw_templates(INCLUDES.into_iter().chain(outputs)).map_err(template_error)?;

    files::write(&out.join(Results::FILE), serde_json::to_string_pretty(results)? + "\n")?;
    files::write(&out.join(CSV_FILE), to_csv(results)?)?;
    let details = DetailSections::new(results, out)?;
    let mut context = tera::Context::from_serialize(&SummarySections::new(results))?;
    context.extend(tera::Context::from_serialize(&details)?);
    context.insert("results", &serde_json::to_value(results)?);
    for (name, _) in &templates.0 {
        files::write(&out.join(name), tera.render(name, &context).map_err(template_error)?)?;
    }
    details
        .charts
        .iter()
        .try_for_each(|chart| files::write(&out.join("charts").join(&chart.file), &chart.svg))
}

/// One row per run, with its test scores.
fn to_csv(results: &Results) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let columns = |metric: Metric| {
        ["", "_std", "_low", "_high"].map(|suffix| metric.name().to_owned() + suffix)
    };
    let fields =
        ["name", "kind", "status", "audit", "rank", "simulated", "rows", "sample", "fit_seconds"]
            .map(String::from);
    let header = fields.into_iter().chain(Metric::ALL.into_iter().flat_map(columns));
    writer.write_record(header.chain(["test_set".into()]))?;
    for run in &results.runs {
        let RunResult { name, kind, status, audit, rank, test, .. } = run;
        let text =
            |number: Option<usize>| number.map(|number| number.to_string()).unwrap_or_default();
        // A spreadsheet would evaluate a name that starts like a formula.
        let name = if name.starts_with(['=', '+', '-', '@', '\t', '\r']) {
            format!("'{name}")
        } else {
            name.clone()
        };
        let fields = [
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
        let record = fields.into_iter().chain(Metric::ALL.into_iter().flat_map(numbers));
        writer.write_record(record.chain([run.test_set.clone().unwrap_or_default()]))?;
    }
    Ok(writer.into_inner()?)
}

fn escape_markdown(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => format!("\\{c}"),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}

fn escape_latex(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        // At the start of a row, LaTeX would read these as arguments of the preceding line break.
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
