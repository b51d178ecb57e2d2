//! The results as JSON, CSV, HTML, Markdown and LaTeX. Names from users stay text in each.

use std::path::Path;

use anyhow::Result;
use tera::{Kwargs, State, Tera};

use super::results::{Results, RunResult};
use super::view::View;
use crate::eval::Metric;

const TEMPLATES: [(&str, &str); 3] = [
    ("index.html", include_str!("../../reports/index.html")),
    ("table.md", include_str!("../../reports/table.md")),
    ("table.tex", include_str!("../../reports/table.tex")),
];

pub fn write(results: &Results, out: &Path) -> Result<()> {
    let mut tera = Tera::new();
    tera.register_filter("markdown", |text: &str, _: Kwargs, _: &State| markdown(text));
    tera.register_filter("latex", |text: &str, _: Kwargs, _: &State| latex(text));
    tera.add_raw_templates(TEMPLATES)?;
    let context = tera::Context::from_serialize(&View::new(results))?;

    crate::files::write(
        &out.join("results.json"),
        (serde_json::to_string_pretty(results)? + "\n").as_bytes(),
    )?;
    crate::files::write(&out.join("results.csv"), &spreadsheet(results)?)?;
    TEMPLATES.iter().try_for_each(|(name, _)| {
        crate::files::write(&out.join(name), tera.render(name, &context)?.as_bytes())
    })
}

/// A row a run, with its test scores.
fn spreadsheet(results: &Results) -> Result<Vec<u8>> {
    let mut sheet = csv::Writer::from_writer(Vec::new());
    let parts = |metric: Metric| ["", "_std", "_low", "_high"].map(|part| metric.name() + part);
    let facts = ["name", "kind", "status", "audit", "rank", "simulated", "rows"].map(String::from);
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
        ];
        let numbers = |metric| {
            let score = run.test(metric);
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
